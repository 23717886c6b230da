//! Earnest's escrow contract, its client and its MPP method.
