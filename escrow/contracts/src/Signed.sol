// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";

// The structures that parties sign. harness/src/signed.rs declares the same ones and explains each field.

/// @notice What a seller signs to offer a manifest.
struct Offer {
    address seller;
    address[] notaries;
    bytes32 document;
}

/// @notice How a deal's effort is audited. All zero in an unaudited deal.
struct Audit {
    bytes32 poolRoot;
    uint32 poolSize;
    uint32 p0;
    uint32 p1;
    uint32 invAlpha;
    uint32 invBeta;
    bytes32 beacon;
    uint64 round;
}

/// @notice A deal. Its digest is the deal's id.
struct Terms {
    address buyer;
    address seller;
    address[] notaries;
    bytes32 manifest;
    string model;
    uint64 deposit;
    uint64 premium;
    uint64 penalty;
    uint64 trancheCap;
    uint64 openBy;
    uint64 expiry;
    Audit audit;
    bytes32 salt;
}

/// @notice A buyer's order for one request, and its acknowledgement of earlier ones.
struct Order {
    bytes32 deal;
    address buyer;
    uint64 number;
    bytes32 nonce;
    bytes32 manifest;
    bytes32 request;
    uint64 maxPrice;
    uint64 deadline;
    uint64 settledThrough;
    uint64 settledTotal;
}

/// @notice A seller's statement of what it delivered for an order.
struct Receipt {
    bytes32 order;
    bytes32 root;
    bytes32 output;
    uint64 price;
}

/// @notice A buyer's running total, which the seller may redeem at any time.
struct Release {
    bytes32 deal;
    uint64 total;
}

/// @notice Signed by both sides, closes a deal at once with `total` paid to the seller in all.
struct Close {
    bytes32 deal;
    uint64 total;
}

/// @notice A notary's finding.
struct Ruling {
    bytes32 deal;
    uint8 verdict;
    bytes32 subject;
    uint64 amount;
}

/// @notice The values of `Ruling.verdict`.
library Verdict {
    uint8 internal constant VALID_RECEIPT = 1;
    uint8 internal constant BAD_RECEIPT = 2;
    uint8 internal constant DEFICIT = 3;
    uint8 internal constant OWED = 4;
}

/// @notice EIP-712 digests of the signed structures, and checks of who signed them.
library Signed {
    /// @notice The signature is malformed, or is not by the party that had to sign.
    error BadSignature();
    /// @notice The ruling is signed by none of the agreed notaries.
    error UnknownNotary();

    bytes32 private constant DOMAIN =
        keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
    bytes32 private constant OFFER = keccak256("Offer(address seller,address[] notaries,bytes32 document)");
    bytes32 private constant AUDIT = keccak256(
        "Audit(bytes32 poolRoot,uint32 poolSize,uint32 p0,uint32 p1,uint32 invAlpha,uint32 invBeta,"
        "bytes32 beacon,uint64 round)"
    );
    bytes32 private constant TERMS = keccak256(
        "Terms(address buyer,address seller,address[] notaries,bytes32 manifest,string model,uint64 deposit,"
        "uint64 premium,uint64 penalty,uint64 trancheCap,uint64 openBy,uint64 expiry,Audit audit,bytes32 salt)"
        "Audit(bytes32 poolRoot,uint32 poolSize,uint32 p0,uint32 p1,uint32 invAlpha,uint32 invBeta,"
        "bytes32 beacon,uint64 round)"
    );
    bytes32 private constant ORDER = keccak256(
        "Order(bytes32 deal,address buyer,uint64 number,bytes32 nonce,bytes32 manifest,bytes32 request,"
        "uint64 maxPrice,uint64 deadline,uint64 settledThrough,uint64 settledTotal)"
    );
    bytes32 private constant RECEIPT = keccak256("Receipt(bytes32 order,bytes32 root,bytes32 output,uint64 price)");
    bytes32 private constant RELEASE = keccak256("Release(bytes32 deal,uint64 total)");
    bytes32 private constant CLOSE = keccak256("Close(bytes32 deal,uint64 total)");
    bytes32 private constant RULING = keccak256("Ruling(bytes32 deal,uint8 verdict,bytes32 subject,uint64 amount)");

    /// @notice The domain separator of everything signed for the Earnest escrow at `escrow` on this chain.
    function domainOf(address escrow) internal view returns (bytes32) {
        return keccak256(abi.encode(DOMAIN, keccak256("Earnest"), keccak256("1"), block.chainid, escrow));
    }

    /// @notice The id of an offer, which orders and terms name as their `manifest`.
    function digest(bytes32 domain, Offer memory offer) internal pure returns (bytes32) {
        return _typed(domain, abi.encode(OFFER, offer.seller, _hash(offer.notaries), offer.document));
    }

    /// @notice The id of a deal.
    function digest(bytes32 domain, Terms memory terms) internal pure returns (bytes32) {
        // In two halves, because fourteen values do not fit the stack.
        bytes memory head = abi.encode(
            TERMS, terms.buyer, terms.seller, _hash(terms.notaries), terms.manifest, keccak256(bytes(terms.model))
        );
        bytes memory tail = abi.encode(
            terms.deposit,
            terms.premium,
            terms.penalty,
            terms.trancheCap,
            terms.openBy,
            terms.expiry,
            keccak256(abi.encode(AUDIT, terms.audit)),
            terms.salt
        );
        return _typed(domain, bytes.concat(head, tail));
    }

    /// @notice The id of an order, which its receipt names.
    function digest(bytes32 domain, Order memory order) internal pure returns (bytes32) {
        return _typed(domain, abi.encode(ORDER, order));
    }

    /// @notice The id of a receipt, which a ruling names as its `subject`.
    function digest(bytes32 domain, Receipt memory receipt) internal pure returns (bytes32) {
        return _typed(domain, abi.encode(RECEIPT, receipt));
    }

    /// @notice What the buyer signs to release money.
    function digest(bytes32 domain, Release memory release) internal pure returns (bytes32) {
        return _typed(domain, abi.encode(RELEASE, release));
    }

    /// @notice What both sides sign to close a deal.
    function digest(bytes32 domain, Close memory close) internal pure returns (bytes32) {
        return _typed(domain, abi.encode(CLOSE, close));
    }

    /// @notice What a notary signs.
    function digest(bytes32 domain, Ruling memory ruling) internal pure returns (bytes32) {
        return _typed(domain, abi.encode(RULING, ruling));
    }

    /// @notice Reverts unless `signer` signed `hash`.
    function requireSigner(bytes32 hash, bytes memory signature, address signer) internal pure {
        if (_recover(hash, signature) != signer) revert BadSignature();
    }

    /// @notice Reverts unless one of `notaries` signed `hash`.
    function requireNotary(bytes32 hash, bytes memory signature, address[] memory notaries) internal pure {
        address signer = _recover(hash, signature);
        for (uint256 i; i < notaries.length; ++i) {
            if (notaries[i] == signer) return;
        }
        revert UnknownNotary();
    }

    function _recover(bytes32 hash, bytes memory signature) private pure returns (address) {
        (address signer, ECDSA.RecoverError failure,) = ECDSA.tryRecover(hash, signature);
        if (failure != ECDSA.RecoverError.NoError) revert BadSignature();
        return signer;
    }

    function _typed(bytes32 domain, bytes memory encoded) private pure returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(domain, keccak256(encoded));
    }

    function _hash(address[] memory addresses) private pure returns (bytes32) {
        return keccak256(abi.encodePacked(addresses));
    }
}
