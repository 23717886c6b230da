// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {PayOnDelivery} from "../examples/PayOnDelivery.sol";
import {Receipts, RuledReceipt} from "../src/Receipts.sol";
import {Order, Signed, Verdict} from "../src/Signed.sol";
import {Fixture, vm} from "./Fixture.sol";

contract PayOnDeliveryTest is Fixture {
    uint64 private constant REWARD = 3e6;
    uint64 private constant EXPIRY = START + 1 hours;

    PayOnDelivery private jobs;

    function setUp() public override {
        super.setUp();
        jobs = new PayOnDelivery(dollar, address(escrow));
        vm.prank(buyer);
        dollar.approve(address(jobs), type(uint256).max);
        lock(buyer, orderIn("deal"));
    }

    function test_aValidReceiptPaysTheSellerWithoutTheBuyer() public {
        release(delivered());
        vm.assertEq(dollar.balanceOf(seller), FUNDS - BOND + REWARD);
    }

    function test_aReceiptRuledBadPaysNothing() public {
        vm.expectRevert(Receipts.WrongVerdict.selector);
        release(ruledReceipt(orderIn("deal"), 1, Verdict.BAD_RECEIPT));
    }

    function test_anyoneRefundsAfterExpiry() public {
        bytes32 orderId = delivered().receipt.order;
        vm.warp(EXPIRY);
        vm.expectRevert(PayOnDelivery.NotExpired.selector);
        jobs.refund(orderId);
        skip(1);
        jobs.refund(orderId);
        vm.assertEq(dollar.balanceOf(buyer), FUNDS);
        vm.expectRevert(PayOnDelivery.NoOpenJob.selector);
        release(delivered());
    }

    function test_oneReceiptReleasesOneJob() public {
        Order memory second = orderIn("deal");
        second.nonce = "second";
        lock(buyer, second);
        RuledReceipt memory ruled = delivered();
        release(ruled);

        vm.expectRevert(PayOnDelivery.NoOpenJob.selector);
        release(ruled);
        vm.expectRevert(PayOnDelivery.JobExists.selector);
        lock(buyer, ruled.order);

        ruled.order = second;
        ruled.receipt.order = Signed.digest(domain(), second);
        ruled.sellerSignature = sign(SELLER_KEY, Signed.digest(domain(), ruled.receipt));
        vm.expectRevert(Receipts.RulingMismatch.selector);
        release(ruled);
    }

    function test_nobodySquatsOnAnothersOrder() public {
        vm.expectRevert(PayOnDelivery.NotBuyer.selector);
        lock(stranger, orderIn("next"));
    }

    function delivered() private view returns (RuledReceipt memory) {
        return ruledReceipt(orderIn("deal"), 1, Verdict.VALID_RECEIPT);
    }

    function lock(address sender, Order memory order) private {
        vm.prank(sender);
        jobs.lock(order, seller, notary, REWARD, EXPIRY);
    }

    function release(RuledReceipt memory ruled) private {
        jobs.release(ruled, sign(BUYER_KEY, ruled.receipt.order));
    }
}
