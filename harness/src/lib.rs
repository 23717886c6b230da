//! Earnest's signed structures, harness graphs, pricing and receipt verification.

pub mod api;
mod call;
pub mod digest;
pub mod signed;
mod signer;
mod usd;

pub use alloy_primitives::{Address, B256};

pub use self::{
    call::{Call, MAX_BODY_BYTES},
    signer::{Domain, InvalidKey, Signature, Signed, Signer},
    usd::{InvalidDecimal, Usd, millionths},
};
