//! The structures that parties sign, as EIP-712 typed data. The contracts declare the same ones.

#![allow(missing_docs, reason = "fields such as `buyer` and `deal` name themselves")]

alloy_sol_types::sol! {
    /// What a seller signs to offer a manifest.
    #[derive(Debug, PartialEq, Eq)]
    struct Offer {
        address seller;
        /// The ruling keys of the manifest's notaries.
        address[] notaries;
        /// SHA-256 of the manifest's text.
        bytes32 document;
    }

    /// How a deal's effort is audited. All zero in an unaudited deal.
    #[derive(Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Audit {
        /// RFC 6962 root of the pool's items.
        bytes32 poolRoot;
        uint32 poolSize;
        /// The promised pass rate, in millionths.
        uint32 p0;
        /// The pass rate that counts as degraded, in millionths.
        uint32 p1;
        /// One over the chance of a false deficit.
        uint32 invAlpha;
        /// One over the chance of a false release.
        uint32 invBeta;
        /// The drand chain's hash.
        bytes32 beacon;
        /// The round that orders the pool.
        uint64 round;
    }

    /// A deal, signed by both sides. Its digest is the deal's id. Money is in millionths of a dollar.
    #[derive(Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Terms {
        address buyer;
        address seller;
        /// Any one of these may rule.
        address[] notaries;
        /// The digest of the seller's offer.
        bytes32 manifest;
        /// The model snapshot that the deal buys.
        string model;
        uint64 deposit;
        /// Paid to the seller on opening, on top of the deposit, and never refunded.
        uint64 premium;
        /// Reserved from the seller's bond, and paid to the buyer on a fault.
        uint64 penalty;
        /// The most that may be served and not yet released.
        uint64 trancheCap;
        /// Unix time after which the deal can no longer be opened.
        uint64 openBy;
        /// Unix time after which no order starts, and anyone may close the deal.
        uint64 expiry;
        Audit audit;
        bytes32 salt;
    }

    /// A buyer's order for one request.
    #[derive(Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Order {
        bytes32 deal;
        address buyer;
        /// Counts from 1 within the deal.
        uint64 number;
        bytes32 nonce;
        /// The digest of the seller's offer.
        bytes32 manifest;
        /// The digest of the request's method, path, passed headers and body.
        bytes32 request;
        uint64 maxPrice;
        /// Unix time by which the call must start.
        uint64 deadline;
        /// The buyer's orders up to this number are settled...
        uint64 settledThrough;
        /// ...and cost this much in all.
        uint64 settledTotal;
    }

    /// A seller's statement of what it delivered for an order.
    #[derive(Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Receipt {
        /// The order's digest.
        bytes32 order;
        /// Commits to every leg of the graph.
        bytes32 root;
        /// SHA-256 of the output.
        bytes32 output;
        uint64 price;
    }

    /// A buyer's running total, which the seller may redeem at any time.
    #[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Release {
        bytes32 deal;
        uint64 total;
    }

    /// Signed by both sides, closes a deal at once with `total` paid to the seller in all.
    #[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Close {
        bytes32 deal;
        uint64 total;
    }

    /// A buyer's question about an order, which voids it if the seller has not run it.
    #[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Inquiry {
        bytes32 deal;
        uint64 number;
    }

    /// A notary's finding.
    #[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Ruling {
        bytes32 deal;
        /// 1 valid receipt, 2 bad receipt, 3 deficit, 4 owed.
        uint8 verdict;
        /// The receipt's digest (1, 2), the pool's root (3), or the orders covered (4).
        bytes32 subject;
        /// The receipt's price (1, 2), zero (3), or the deal's running total (4).
        uint64 amount;
    }
}
