// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IEscrow} from "../src/IEscrow.sol";
import {Receipts} from "../src/Receipts.sol";
import {Ruling, Signed, Terms, Verdict} from "../src/Signed.sol";
import {BlockingDollar, Fixture, vm} from "./Fixture.sol";

contract FaultTest is Fixture {
    function testFuzz_aFaultRefundsWhatWasHeldAndPaysThePenalty(bool deficit) public {
        Terms memory terms = opened();
        redeem(terms, 3e6);
        acknowledge(terms, 4e6);
        rule(stranger, terms, deficit ? Verdict.DEFICIT : Verdict.BAD_RECEIPT, 0);

        vm.expectEmit();
        emit IEscrow.Settled(id(terms), 3e6, 7e6, PENALTY);
        settleAfterWindow(terms);
        assertCredit(7e6 + PENALTY, PREMIUM + 3e6);
        vm.assertEq(escrow.deal(id(terms)).slashed, PENALTY);
        vm.assertEq(escrow.bondOf(seller).total, BOND - PENALTY);
        vm.assertEq(escrow.bondOf(seller).reserved, 0);
    }

    function test_aLastMomentFaultLeavesTheSellerAWindowToRedeem() public {
        Terms memory terms = opened();
        requestClose(buyer, terms);
        skip(WINDOW - 1);
        rule(buyer, terms, Verdict.DEFICIT, 0);
        skip(WINDOW - 1);
        vm.expectRevert(IEscrow.WindowOpen.selector);
        escrow.settle(terms);
        redeem(terms, 6e6);
        skip(1);
        escrow.settle(terms);
        assertCredit(4e6 + PENALTY, PREMIUM + 6e6);
    }

    function test_aFaultAfterTheWindowIsRefused() public {
        Terms memory terms = opened();
        requestClose(seller, terms);
        skip(WINDOW);
        vm.expectRevert(IEscrow.WindowOver.selector);
        rule(buyer, terms, Verdict.DEFICIT, 0);
    }

    function test_aFaultIsMarkedOnceAndCannotBeClosedAway() public {
        Terms memory terms = opened();
        rule(buyer, terms, Verdict.DEFICIT, 0);
        vm.expectRevert(IEscrow.DealFaulted.selector);
        rule(buyer, terms, Verdict.BAD_RECEIPT, 0);
        vm.expectRevert(IEscrow.DealFaulted.selector);
        close(terms, 0);
    }

    function testFuzz_noOtherVerdictCounts(uint8 verdict) public {
        if (verdict >= Verdict.BAD_RECEIPT && verdict <= Verdict.OWED) verdict = Verdict.VALID_RECEIPT;
        Terms memory terms = opened();
        vm.expectRevert(Receipts.WrongVerdict.selector);
        rule(buyer, terms, verdict, 1);
    }

    function test_aRulingIsAListedNotarysForThisDeal() public {
        Terms memory terms = opened();
        Ruling memory ruling = Ruling(id(terms), Verdict.DEFICIT, 0, 0);
        vm.expectRevert(Signed.UnknownNotary.selector);
        escrow.submitRuling(terms, ruling, sign(BUYER_KEY, Signed.digest(domain(), ruling)));
        // The terms list the zero address, which is what `ecrecover` makes of a malformed signature.
        vm.expectRevert(Signed.BadSignature.selector);
        escrow.submitRuling(terms, ruling, new bytes(65));

        ruling.deal = "other";
        vm.expectRevert(IEscrow.WrongDeal.selector);
        escrow.submitRuling(terms, ruling, sign(NOTARY_KEY, Signed.digest(domain(), ruling)));
    }

    function test_aSellerThatSlashesItselfCannotReachAnotherDealsPenalty() public {
        Terms memory honest = opened();
        Terms memory sham = draft();
        delete sham.audit;
        sham.buyer = stranger;
        sham.penalty = BOND - PENALTY + 1;
        vm.expectRevert(IEscrow.BondTooLow.selector);
        open(sham);

        sham.penalty = BOND - PENALTY;
        open(sham);
        rule(stranger, sham, Verdict.BAD_RECEIPT, 0);
        settleAfterWindow(sham);

        rule(buyer, honest, Verdict.DEFICIT, 0);
        settleAfterWindow(honest);
        vm.assertEq(escrow.credit(buyer), DEPOSIT + PENALTY);
    }

    function testFuzz_aBlockedPartyHoldsUpNobody(bool buyerIsBlocked) public {
        (address blocked, address other) = buyerIsBlocked ? (buyer, seller) : (seller, buyer);
        Terms memory terms = opened();
        dollar.setBlocked(blocked, true);
        redeem(terms, 1e6);
        rule(other, terms, Verdict.DEFICIT, 0);
        settleAfterWindow(terms);

        withdraw(other);
        vm.expectRevert(BlockingDollar.Blocked.selector);
        withdraw(blocked);
        dollar.setBlocked(blocked, false);
        withdraw(blocked);
        vm.assertEq(dollar.balanceOf(buyer), FUNDS - PREMIUM - 1e6 + PENALTY);
        vm.assertEq(dollar.balanceOf(seller), FUNDS - BOND + PREMIUM + 1e6);

        vm.expectRevert(IEscrow.NothingToPay.selector);
        withdraw(other);
    }

    function withdraw(address account) private {
        vm.prank(account);
        escrow.withdraw();
    }
}
