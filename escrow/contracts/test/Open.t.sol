// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

import {Escrow} from "../src/Escrow.sol";
import {IEscrow, Params} from "../src/IEscrow.sol";
import {Audit, Signed, Terms} from "../src/Signed.sol";
import {Fixture, vm} from "./Fixture.sol";

contract EighteenDecimals is ERC20("Wide", "WIDE") {}

contract OpenTest is Fixture {
    function test_deploymentChecksItsParameters() public {
        EighteenDecimals wide = new EighteenDecimals();
        expectBadParams(wide, Params(BEACON, START, PERIOD, MARGIN, WINDOW, DELAY));
        expectBadParams(dollar, Params(BEACON, START, 0, MARGIN, WINDOW, DELAY));
        expectBadParams(dollar, Params(BEACON, START, PERIOD, 0, WINDOW, DELAY));
        expectBadParams(dollar, Params(BEACON, START, PERIOD, MARGIN, 0, DELAY));
        expectBadParams(dollar, Params(BEACON, START, PERIOD, MARGIN, WINDOW, WINDOW));
    }

    function test_takesTheDepositPaysThePremiumAndReservesThePenalty() public {
        Terms memory terms = opened();
        vm.assertEq(dollar.balanceOf(buyer), FUNDS - DEPOSIT - PREMIUM);
        vm.assertEq(escrow.deal(id(terms)).deposit, DEPOSIT);
        vm.assertEq(escrow.bondOf(seller).reserved, PENALTY);
        assertCredit(0, PREMIUM);
    }

    function test_aDealOpensOnceEver() public {
        Terms memory terms = opened();
        refuses(terms, IEscrow.DealExists.selector);
        close(terms, 0);
        refuses(terms, IEscrow.DealExists.selector);
    }

    function test_nobodyElseCanSpendTheBuyersApproval() public {
        Terms memory terms = draft();
        vm.expectRevert(IEscrow.NotBuyer.selector);
        vm.prank(seller);
        escrow.open(terms, sign(SELLER_KEY, id(terms)));
    }

    function test_theSellersSignatureBindsTermsChainAndContract() public {
        Terms memory terms = draft();
        bytes memory signature = sign(SELLER_KEY, id(terms));
        refusesSignature(terms, sign(STRANGER_KEY, id(terms)));
        refusesSignature(terms, sign(SELLER_KEY, Signed.digest(Signed.domainOf(stranger), terms)));
        refusesSignature(terms, "");

        terms.notaries[0] = buyer;
        refusesSignature(terms, signature);

        vm.chainId(block.chainid + 1);
        refusesSignature(draft(), signature);
    }

    function test_lateTermsDoNotOpen() public {
        Terms memory terms = draft();
        terms.openBy = START - 1;
        refuses(terms, IEscrow.TooLateToOpen.selector);
        terms.openBy = START;
        terms.expiry = START - 1;
        refuses(terms, IEscrow.DealExpired.selector);
        terms.expiry = START;
        open(terms);
    }

    function test_aBuyerCannotOpenOnceTheRoundIsNear() public {
        Terms memory terms = draft();
        skip(1);
        refuses(terms, IEscrow.RoundTooSoon.selector);
        terms.audit.round = 0;
        refuses(terms, IEscrow.RoundTooSoon.selector);
    }

    function test_aBuyerCannotBringItsOwnBeacon() public {
        Terms memory terms = draft();
        terms.audit.beacon = "mine";
        refuses(terms, IEscrow.WrongBeacon.selector);
    }

    function test_theAuditsRatesAndRisksMustBeInRange() public {
        uint32[4][5] memory cases = [
            [uint32(900_000), 0, 100, 100],
            [uint32(900_000), 900_000, 100, 100],
            [uint32(1e6), 400_000, 100, 100],
            [uint32(900_000), 400_000, 1, 100],
            [uint32(900_000), 400_000, 100, 1]
        ];
        for (uint256 i; i < cases.length; ++i) {
            Terms memory terms = draft();
            Audit memory audit = terms.audit;
            (audit.p0, audit.p1, audit.invAlpha, audit.invBeta) = (cases[i][0], cases[i][1], cases[i][2], cases[i][3]);
            refuses(terms, IEscrow.BadAudit.selector);
        }
    }

    function testFuzz_thePremiumCoversFishingForAFalseDeficit(uint32 cap, uint24 penalty, uint32 invAlpha) public {
        Terms memory terms = draft();
        terms.trancheCap = uint64(cap) + 1;
        terms.penalty = penalty;
        terms.audit.invAlpha = invAlpha < 2 ? 2 : invAlpha;
        terms.premium = (terms.trancheCap + penalty - 1) / terms.audit.invAlpha;
        refuses(terms, IEscrow.PremiumTooLow.selector);
        terms.premium += 1;
        open(terms);
    }

    function test_anUnauditedDealNeedsNoPremiumAndHasNoAudit() public {
        Terms memory terms = draft();
        terms.premium = 0;
        terms.audit.poolSize = 0;
        refuses(terms, IEscrow.BadAudit.selector);
        delete terms.audit;
        open(terms);
        assertCredit(0, 0);
    }

    function test_topUpIsForTheBuyerOfAnOpenDeal() public {
        Terms memory terms = opened();
        topUp(buyer, terms);
        vm.assertEq(escrow.deal(id(terms)).deposit, DEPOSIT + 1e6);
        vm.assertEq(dollar.balanceOf(buyer), FUNDS - DEPOSIT - PREMIUM - 1e6);

        vm.expectRevert(IEscrow.NotBuyer.selector);
        topUp(stranger, terms);
        vm.warp(terms.expiry + 1);
        vm.expectRevert(IEscrow.DealExpired.selector);
        topUp(buyer, terms);
        requestClose(buyer, terms);
        vm.expectRevert(IEscrow.DealNotOpen.selector);
        topUp(buyer, terms);
    }

    function topUp(address sender, Terms memory terms) private {
        vm.prank(sender);
        escrow.topUp(terms, 1e6);
    }

    function refuses(Terms memory terms, bytes4 reason) private {
        vm.expectRevert(reason);
        open(terms);
    }

    function refusesSignature(Terms memory terms, bytes memory signature) private {
        vm.expectRevert(Signed.BadSignature.selector);
        vm.prank(buyer);
        escrow.open(terms, signature);
    }

    function expectBadParams(ERC20 token, Params memory params) private {
        try new Escrow(token, params) {
            revert("deployed");
        } catch (bytes memory reason) {
            vm.assertEq(bytes4(reason), IEscrow.BadParams.selector);
        }
    }
}
