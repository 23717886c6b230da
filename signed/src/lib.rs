//! What Earnest's parties sign, and the keys that they sign with.
//!
//! Each message is EIP-712 typed data, bound by a [`Domain`] to one escrow contract, which declares
//! the same types. A [`Signer`] makes a [`Signed`] one.

pub mod digest;
mod messages;
mod signer;

pub use alloy_primitives::{Address, B256};

pub use self::{
    messages::{Audit, Close, Inquiry, Offer, Order, Receipt, Release, Ruling, Terms},
    signer::{Domain, InvalidKey, Signature, Signed, Signer},
};
