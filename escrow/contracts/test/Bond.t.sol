// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IEscrow} from "../src/IEscrow.sol";
import {Receipts, RuledReceipt} from "../src/Receipts.sol";
import {Offer, Order, Signed, Terms, Verdict} from "../src/Signed.sol";
import {Fixture, vm} from "./Fixture.sol";

contract BondTest is Fixture {
    function test_aBondLeavesOnceAndOnlyAfterTheDelay() public {
        requestUnbond(BOND);
        skip(DELAY - 1);
        vm.expectRevert(IEscrow.StillBonded.selector);
        unbond();
        skip(1);
        unbond();
        vm.assertEq(dollar.balanceOf(seller), FUNDS);
        vm.expectRevert(IEscrow.NothingToPay.selector);
        unbond();
    }

    function test_aLargerRequestCannotRideOnAnOldOne() public {
        requestUnbond(1);
        skip(DELAY);
        requestUnbond(BOND);
        vm.expectRevert(IEscrow.StillBonded.selector);
        unbond();
    }

    function test_aReservedPenaltyCannotLeave() public {
        opened();
        vm.expectRevert(IEscrow.BondTooLow.selector);
        requestUnbond(BOND - PENALTY + 1);
    }

    function test_whatIsLeavingBacksNoNewDealUntilCancelled() public {
        requestUnbond(BOND - PENALTY + 1);
        Terms memory terms = draft();
        vm.expectRevert(IEscrow.BondTooLow.selector);
        open(terms);
        requestUnbond(0);
        open(terms);
    }

    function testFuzz_aClaimPaysTenTimesTheOrderOnceWhateverTheReceiptStates(uint64 price) public {
        RuledReceipt memory ruled = ruledReceipt(orderIn(0), price, Verdict.BAD_RECEIPT);
        claim(ruled);
        assertCredit(10e6, 0);
        vm.assertEq(escrow.claimed(ruled.ruling.subject), 10e6);
        vm.assertEq(escrow.bondOf(seller).total, BOND - 10e6);
        vm.expectRevert(IEscrow.AlreadyClaimed.selector);
        claim(ruled);
    }

    function test_aClaimReachesWhatIsLeavingButNotWhatIsReserved() public {
        opened();
        requestUnbond(BOND - PENALTY);
        Order memory order = orderIn(0);
        order.maxPrice = type(uint64).max;
        claim(ruledReceipt(order, 1, Verdict.BAD_RECEIPT));
        vm.assertEq(escrow.credit(buyer), BOND - PENALTY);
        vm.assertEq(escrow.bondOf(seller).unbonding, 0);

        // A claim that finds the bond empty is not used up.
        RuledReceipt memory next = ruledReceipt(order, 2, Verdict.BAD_RECEIPT);
        vm.expectRevert(IEscrow.NothingToPay.selector);
        claim(next);
        vm.prank(seller);
        escrow.bond(7);
        claim(next);
        vm.assertEq(escrow.credit(buyer), BOND - PENALTY + 7);
    }

    function test_aClaimNeedsABadReceiptOutsideAnyDeal() public {
        vm.expectRevert(Receipts.WrongVerdict.selector);
        claim(ruledReceipt(orderIn(0), 1, Verdict.VALID_RECEIPT));
        vm.expectRevert(IEscrow.WrongDeal.selector);
        claim(ruledReceipt(orderIn("deal"), 1, Verdict.BAD_RECEIPT));
    }

    function test_aClaimCannotBeRedirected() public {
        RuledReceipt memory ruled = ruledReceipt(orderIn(0), 1, Verdict.BAD_RECEIPT);
        ruled.order.buyer = stranger;
        vm.expectRevert(Receipts.ReceiptMismatch.selector);
        claim(ruled);
    }

    function test_aBuyerCannotBringItsOwnNotary() public {
        RuledReceipt memory ruled = ruledReceipt(orderIn(0), 1, Verdict.BAD_RECEIPT);
        ruled.notarySignature = sign(BUYER_KEY, Signed.digest(domain(), ruled.ruling));
        vm.expectRevert(Signed.UnknownNotary.selector);
        claim(ruled);

        Offer memory forged = offer();
        forged.notaries[0] = buyer;
        bytes32 manifest = Signed.digest(domain(), forged);
        vm.expectRevert(IEscrow.WrongOffer.selector);
        escrow.claim(forged, sign(SELLER_KEY, manifest), ruled);

        ruled.order.manifest = manifest;
        vm.expectRevert(Signed.BadSignature.selector);
        escrow.claim(forged, sign(BUYER_KEY, manifest), ruled);
    }

    function requestUnbond(uint64 amount) private {
        vm.prank(seller);
        escrow.requestUnbond(amount);
    }

    function unbond() private {
        vm.prank(seller);
        escrow.unbond();
    }
}
