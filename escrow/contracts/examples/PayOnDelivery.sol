// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

import {Receipts, RuledReceipt} from "../src/Receipts.sol";
import {Order, Signed} from "../src/Signed.sol";

/// @notice An example of `Receipts`: a reward for one LLM call, paid when a notary rules that it was delivered.
contract PayOnDelivery {
    using SafeERC20 for IERC20;

    struct Job {
        address buyer;
        uint64 reward;
        bool finished;
        address seller;
        uint64 expiry;
        address notary;
    }

    IERC20 public immutable token;
    /// @notice The Earnest escrow that orders and receipts are signed for. It is never called.
    address public immutable earnest;
    /// @notice Jobs by their order's digest. A receipt names one order, so it can release only one job.
    mapping(bytes32 orderId => Job) public jobs;

    error NotBuyer();
    error JobExists();
    error NoOpenJob();
    error NotExpired();

    constructor(IERC20 dollar, address earnestEscrow) {
        token = dollar;
        earnest = earnestEscrow;
    }

    /// @notice The order's buyer locks `reward` for `seller`'s answer, as judged by `notary`.
    function lock(Order calldata order, address seller, address notary, uint64 reward, uint64 expiry) external {
        bytes32 orderId = Signed.digest(Signed.domainOf(earnest), order);
        if (msg.sender != order.buyer) revert NotBuyer();
        if (jobs[orderId].buyer != address(0)) revert JobExists();

        jobs[orderId] = Job(msg.sender, reward, false, seller, expiry, notary);
        token.safeTransferFrom(msg.sender, address(this), reward);
    }

    /// @notice Anyone pays the seller by showing a valid receipt. The buyer does nothing.
    function release(RuledReceipt calldata ruled, bytes calldata buyerSignature) external {
        Job memory job = _finish(ruled.receipt.order);
        address[] memory notaries = new address[](1);
        notaries[0] = job.notary;
        Receipts.requireValid(Signed.domainOf(earnest), ruled, buyerSignature, job.seller, notaries);

        token.safeTransfer(job.seller, job.reward);
    }

    /// @notice Anyone refunds the buyer once the job has expired undelivered.
    function refund(bytes32 orderId) external {
        Job memory job = _finish(orderId);
        if (block.timestamp <= job.expiry) revert NotExpired();

        token.safeTransfer(job.buyer, job.reward);
    }

    function _finish(bytes32 orderId) private returns (Job memory job) {
        job = jobs[orderId];
        if (job.buyer == address(0) || job.finished) revert NoOpenJob();
        jobs[orderId].finished = true;
    }
}
