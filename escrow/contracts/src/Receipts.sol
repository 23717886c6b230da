// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {Order, Receipt, Ruling, Signed, Verdict} from "./Signed.sol";

/// @notice An order, the seller's receipt for it, and a notary's ruling on that receipt.
struct RuledReceipt {
    Order order;
    Receipt receipt;
    bytes sellerSignature;
    Ruling ruling;
    bytes notarySignature;
}

/// @notice Lets any contract act on an attested LLM call.
/// @dev The EVM cannot check a TLS transcript, so a notary does and signs a ruling. These functions hold no state: the
/// caller decides which order it is waiting for, and must act on each one once.
library Receipts {
    /// @notice The receipt answers another order.
    error ReceiptMismatch();
    /// @notice The ruling is about another deal, receipt or price.
    error RulingMismatch();
    /// @notice The ruling's verdict is not one that this call acts on.
    error WrongVerdict();
    /// @notice The receipt charges more than the order allows.
    error Overpriced();

    /// @notice Reverts unless the order's buyer placed it, `seller` answered it, and one of `notaries` ruled the
    /// answer valid.
    /// @param domain `Signed.domainOf` the Earnest escrow that the seller's manifest names.
    /// @return orderId The order's digest. It covers the buyer, request, manifest, deal and nonce.
    function requireValid(
        bytes32 domain,
        RuledReceipt memory ruled,
        bytes memory buyerSignature,
        address seller,
        address[] memory notaries
    ) internal pure returns (bytes32 orderId) {
        requireVerdict(domain, ruled, Verdict.VALID_RECEIPT, seller, notaries);
        orderId = ruled.receipt.order;
        Signed.requireSigner(orderId, buyerSignature, ruled.order.buyer);
        if (ruled.receipt.price > ruled.order.maxPrice) revert Overpriced();
    }

    /// @notice Reverts unless `seller` signed the receipt for this order and one of `notaries` gave it `verdict`.
    /// @dev Does not show that the buyer placed the order: on MPP's stock rails the seller writes it.
    /// @return receiptId The receipt's digest.
    function requireVerdict(
        bytes32 domain,
        RuledReceipt memory ruled,
        uint8 verdict,
        address seller,
        address[] memory notaries
    ) internal pure returns (bytes32 receiptId) {
        if (ruled.receipt.order != Signed.digest(domain, ruled.order)) revert ReceiptMismatch();
        receiptId = Signed.digest(domain, ruled.receipt);
        Signed.requireSigner(receiptId, ruled.sellerSignature, seller);

        Ruling memory ruling = ruled.ruling;
        if (ruling.deal != ruled.order.deal || ruling.subject != receiptId || ruling.amount != ruled.receipt.price) {
            revert RulingMismatch();
        }
        Signed.requireNotary(Signed.digest(domain, ruling), ruled.notarySignature, notaries);
        if (ruling.verdict != verdict) revert WrongVerdict();
    }
}
