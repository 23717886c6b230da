// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

import {Bond, Deal, Phase} from "../src/IEscrow.sol";
import {RuledReceipt} from "../src/Receipts.sol";
import {Order, Terms, Verdict} from "../src/Signed.sol";
import {Fixture, vm} from "./Fixture.sol";

/// Plays every party in any order, repeats included, and notes what each has agreed to outside the escrow's books.
contract Market is Fixture {
    /// What the test itself knows of a deal.
    struct Notes {
        uint64 deposit;
        uint64 released;
        uint64 owed;
        uint64 agreed;
        bool faulted;
    }

    Terms[] private deals;
    mapping(uint256 index => Notes) private notes;
    mapping(bytes32 receipt => bool) private seen;
    uint256 private bonded = BOND;
    uint256 private claimable;

    /// Does one thing, chosen by `action`. The escrow may refuse it, but only with one of its own errors.
    function step(uint8 action, uint8 which, uint24 amount) external {
        try this.act(action % 15, which, amount) {}
        catch (bytes memory reason) {
            vm.assertEq(reason.length, 4);
        }
    }

    function act(uint8 action, uint8 which, uint24 amount) external {
        address party = which % 2 == 0 ? buyer : seller;
        if (action == 0 || deals.length == 0) {
            openAnother(amount, which);
        } else if (action == 1) {
            skip(amount % (which % 4 == 0 ? 2 * DELAY : 2 * WINDOW));
        } else if (action == 2) {
            vm.prank(party);
            escrow.withdraw();
        } else if (action == 3) {
            vm.prank(seller);
            escrow.bond(amount);
            bonded += amount;
        } else if (action == 4) {
            vm.prank(seller);
            escrow.requestUnbond(uint64(amount) * (which % 8));
        } else if (action == 5) {
            bonded -= escrow.bondOf(seller).unbonding;
            vm.prank(seller);
            escrow.unbond();
        } else if (action == 6) {
            claimOneOfFour(which % 4);
        } else {
            actOnDeal(action, which % deals.length, party, amount);
        }
    }

    /// The escrow holds exactly what it owes, and reserves exactly the live deals' penalties.
    function checkSolvency() external view {
        Bond memory stake = escrow.bondOf(seller);
        uint256 debts = stake.total + escrow.credit(buyer) + escrow.credit(seller) + escrow.credit(stranger);
        uint256 penalties;
        for (uint256 i; i < deals.length; ++i) {
            Deal memory deal = escrow.deal(id(deals[i]));
            if (deal.phase == Phase.Settled) continue;
            debts += deal.deposit - deal.redeemed;
            penalties += deals[i].penalty;
        }
        vm.assertEq(dollar.balanceOf(address(escrow)), debts);
        vm.assertEq(stake.reserved, penalties);
        vm.assertLe(stake.reserved + stake.unbonding, stake.total);
    }

    /// The parties can empty the escrow without each other's help, and each ends up with what it is due, once.
    function checkExit() external {
        skip(3 days);
        uint256 buyersCost;
        uint256 slashed;
        for (uint256 i; i < deals.length; ++i) {
            Terms memory terms = deals[i];
            if (escrow.deal(id(terms)).phase == Phase.Open) requestClose(stranger, terms);
            if (escrow.deal(id(terms)).phase == Phase.Closing) settleAfterWindow(terms);
            buyersCost += terms.premium + due(notes[i]);
            if (notes[i].faulted) slashed += terms.penalty;
        }
        uint256 compensation = escrow.credit(stranger);
        vm.assertLe(compensation, claimable);
        vm.assertEq(escrow.bondOf(seller).total, bonded - slashed - compensation);

        takeEverythingOut();
        vm.assertEq(dollar.balanceOf(address(escrow)), 0);
        vm.assertEq(dollar.balanceOf(buyer), FUNDS + slashed - buyersCost);
        vm.assertEq(dollar.balanceOf(seller), FUNDS + buyersCost - slashed - compensation);
    }

    function openAnother(uint24 deposit, uint8 penalty) private {
        Terms memory terms = draft();
        delete terms.audit;
        terms.deposit = deposit;
        terms.penalty = uint64(penalty) * 100_000;
        open(terms);
        notes[deals.length].deposit = deposit;
        deals.push(terms);
    }

    function claimOneOfFour(uint64 price) private {
        Order memory order = orderIn(0);
        order.buyer = stranger;
        RuledReceipt memory ruled = ruledReceipt(order, price, Verdict.BAD_RECEIPT);
        claim(ruled);
        if (!seen[ruled.ruling.subject]) claimable += 10 * order.maxPrice;
        seen[ruled.ruling.subject] = true;
    }

    function actOnDeal(uint8 action, uint256 index, address party, uint24 amount) private {
        Terms memory terms = deals[index];
        Notes storage note = notes[index];
        if (action == 7) {
            vm.prank(buyer);
            escrow.topUp(terms, amount);
            note.deposit += amount;
        } else if (action == 8) {
            redeem(terms, amount);
            note.released = uint64(Math.max(note.released, Math.min(amount, note.deposit)));
        } else if (action == 9) {
            party == buyer ? acknowledge(terms, amount) : rule(seller, terms, Verdict.OWED, amount);
            note.owed = uint64(Math.max(note.owed, amount));
        } else if (action == 10) {
            rule(party, terms, Verdict.DEFICIT, 0);
            note.faulted = true;
        } else if (action == 11) {
            close(terms, amount);
            (note.agreed, note.owed) = (amount, 0);
        } else if (action == 12) {
            requestClose(party, terms);
        } else if (action == 13) {
            open(terms);
        } else {
            escrow.settle(terms);
        }
    }

    function takeEverythingOut() private {
        uint64 left = escrow.bondOf(seller).total;
        if (left > 0) {
            vm.prank(seller);
            escrow.requestUnbond(left);
            skip(DELAY);
            vm.prank(seller);
            escrow.unbond();
        }
        for (uint256 key = BUYER_KEY; key <= STRANGER_KEY; ++key) {
            if (escrow.credit(vm.addr(key)) == 0) continue;
            vm.prank(vm.addr(key));
            escrow.withdraw();
        }
    }

    function due(Notes memory note) private pure returns (uint256) {
        if (note.faulted) return note.released;
        uint256 unreleased = Math.min(Math.min(note.owed, note.released + TRANCHE), note.deposit);
        return Math.max(Math.max(note.released, note.agreed), unreleased);
    }
}

contract InvariantTest {
    /// How forge is told which functions to call.
    struct FuzzSelector {
        address addr;
        bytes4[] selectors;
    }

    Market private market;

    function setUp() public {
        market = new Market();
        market.setUp();
    }

    function targetContracts() public view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(market);
    }

    function targetSelectors() public view returns (FuzzSelector[] memory targets) {
        targets = new FuzzSelector[](1);
        targets[0] = FuzzSelector(address(market), new bytes4[](1));
        targets[0].selectors[0] = Market.step.selector;
    }

    function invariant_theEscrowIsSolvent() public view {
        market.checkSolvency();
    }

    /// Forge calls this at the end of each sequence.
    function afterInvariant() public {
        market.checkExit();
    }
}
