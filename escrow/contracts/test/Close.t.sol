// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

import {IEscrow} from "../src/IEscrow.sol";
import {Order, Signed, Terms, Verdict} from "../src/Signed.sol";
import {Fixture, vm} from "./Fixture.sol";

contract CloseTest is Fixture {
    function test_aReleasePaysOnlyWhatIsNew() public {
        Terms memory terms = opened();
        redeem(terms, 1e6);
        redeem(terms, 3e6);
        assertCredit(0, PREMIUM + 3e6);
        vm.expectRevert(IEscrow.NothingNew.selector);
        redeem(terms, 3e6);
        vm.expectRevert(IEscrow.NothingNew.selector);
        redeem(terms, 1e6);
    }

    function test_aReleaseAboveTheDepositPaysTheDeposit() public {
        redeem(opened(), type(uint64).max);
        assertCredit(0, PREMIUM + DEPOSIT);
    }

    function test_aReleaseIsTheBuyersForThisDealAndTotal() public {
        Terms memory terms = opened();
        Terms memory other = draft();
        other.salt = "other";
        bytes[4] memory forgeries = [
            signRelease(SELLER_KEY, terms, 2e6),
            signRelease(BUYER_KEY, other, 2e6),
            signRelease(BUYER_KEY, terms, 1e6),
            signClose(BUYER_KEY, terms, 2e6)
        ];
        for (uint256 i; i < forgeries.length; ++i) {
            vm.expectRevert(Signed.BadSignature.selector);
            escrow.redeem(terms, 2e6, forgeries[i]);
        }
    }

    function test_closingAnUnusedDealReturnsTheWholeDeposit() public {
        close(opened(), 0);
        vm.prank(buyer);
        escrow.withdraw();
        vm.assertEq(dollar.balanceOf(buyer), FUNDS - PREMIUM);
        vm.assertEq(escrow.bondOf(seller).reserved, 0);
    }

    function test_bothSidesCloseAtOnceBetweenRedeemedAndDeposit() public {
        Terms memory terms = opened();
        redeem(terms, 3e6);
        vm.expectRevert(IEscrow.BelowRedeemed.selector);
        close(terms, 3e6 - 1);
        vm.expectRevert(IEscrow.AboveDeposit.selector);
        close(terms, DEPOSIT + 1);

        vm.expectEmit();
        emit IEscrow.Settled(id(terms), 7e6, 3e6, 0);
        close(terms, 7e6);
        assertCredit(3e6, PREMIUM + 7e6);
    }

    function test_neitherSideClosesAtOnceAlone() public {
        Terms memory terms = opened();
        for (uint256 key = BUYER_KEY; key <= SELLER_KEY; ++key) {
            vm.expectRevert(Signed.BadSignature.selector);
            escrow.close(terms, 1, signClose(key, terms, 1), signClose(key, terms, 1));
        }
    }

    function test_aSettledDealPaysNothingMore() public {
        Terms memory terms = opened();
        close(terms, 1e6);
        vm.expectRevert(IEscrow.DealNotLive.selector);
        close(terms, 1e6);
        vm.expectRevert(IEscrow.DealNotLive.selector);
        redeem(terms, 2e6);
        vm.expectRevert(IEscrow.DealNotLive.selector);
        rule(buyer, terms, Verdict.DEFICIT, 0);
        vm.expectRevert(IEscrow.DealNotLive.selector);
        escrow.settle(terms);
    }

    function test_theSellerOfASilentBuyerIsPaid() public {
        Terms memory terms = opened();
        acknowledge(terms, 1e6);
        rule(seller, terms, Verdict.OWED, 1.5e6);
        requestClose(seller, terms);
        settleAfterWindow(terms);
        assertCredit(DEPOSIT - 1.5e6, PREMIUM + 1.5e6);
    }

    function test_anyoneRefundsTheBuyerAfterExpiry() public {
        Terms memory terms = opened();
        vm.warp(terms.expiry);
        vm.expectRevert(IEscrow.NotParty.selector);
        requestClose(stranger, terms);
        skip(1);
        requestClose(stranger, terms);
        settleAfterWindow(terms);
        assertCredit(DEPOSIT, PREMIUM);
    }

    function test_theWindowIsNeitherSkippedNorExtended() public {
        Terms memory terms = opened();
        vm.expectRevert(IEscrow.DealNotClosing.selector);
        escrow.settle(terms);
        requestClose(buyer, terms);
        skip(WINDOW - 1);
        vm.expectRevert(IEscrow.DealNotOpen.selector);
        requestClose(seller, terms);
        vm.expectRevert(IEscrow.WindowOpen.selector);
        escrow.settle(terms);
        skip(1);
        escrow.settle(terms);
    }

    function test_onlyTheSellerPresentsWhatIsOwed() public {
        Terms memory terms = opened();
        Order memory order = orderIn(id(terms));
        vm.expectRevert(IEscrow.NotSeller.selector);
        vm.prank(buyer);
        escrow.acknowledge(terms, order, sign(BUYER_KEY, Signed.digest(domain(), order)));
        vm.expectRevert(IEscrow.NotSeller.selector);
        rule(buyer, terms, Verdict.OWED, 1);
    }

    function test_anAcknowledgementIsTheBuyersForThisDeal() public {
        Terms memory terms = opened();
        Order memory order = orderIn(id(terms));
        vm.expectRevert(Signed.BadSignature.selector);
        escrow.acknowledge(terms, order, sign(SELLER_KEY, Signed.digest(domain(), order)));
        order.deal = "other";
        vm.expectRevert(IEscrow.WrongDeal.selector);
        escrow.acknowledge(terms, order, sign(BUYER_KEY, Signed.digest(domain(), order)));
    }

    function test_aSellerThatClaimsATotalThreeWaysIsPaidOnce() public {
        Terms memory terms = opened();
        acknowledge(terms, 1e6);
        vm.expectRevert(IEscrow.NothingNew.selector);
        rule(seller, terms, Verdict.OWED, 1e6);
        redeem(terms, 1e6);
        requestClose(seller, terms);
        settleAfterWindow(terms);
        assertCredit(DEPOSIT - 1e6, PREMIUM + 1e6);
    }

    function testFuzz_theBuyerLosesAtMostATrancheBeyondItsReleases(uint24 released, uint24 owed) public {
        Terms memory terms = opened();
        if (released > 0) redeem(terms, released);
        if (owed > 0) acknowledge(terms, owed);
        requestClose(buyer, terms);
        settleAfterWindow(terms);

        uint256 paid = Math.min(DEPOSIT, Math.max(released, Math.min(owed, released + TRANCHE)));
        vm.assertEq(escrow.deal(id(terms)).redeemed, paid);
        assertCredit(DEPOSIT - paid, PREMIUM + paid);
    }

    function test_theLargestAmountsCannotJamSettlement() public {
        Terms memory terms = draft();
        delete terms.audit;
        terms.trancheCap = type(uint64).max;
        open(terms);
        redeem(terms, 1);
        acknowledge(terms, type(uint64).max);
        requestClose(buyer, terms);
        settleAfterWindow(terms);
        assertCredit(0, PREMIUM + DEPOSIT);
    }
}
