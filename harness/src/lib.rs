//! What Earnest's parties sign, and how a receipt is checked.
//!
//! A seller publishes a [`Manifest`]. A buyer signs an [`Order`](signed::Order) for one [`Call`].
//! The seller runs the route's graph of attested legs, streams them as a [`delivery`], and signs a
//! [`Receipt`](signed::Receipt). Together these are a [`Purchase`].
//!
//! [`verify`] derives every leg's request from the manifest and the call, opens the legs and
//! recomputes the price. An [`Inspection`] does the same while the legs arrive. Neither does I/O or
//! reads a clock, so buyer, seller and notary always agree.

pub mod api;
mod call;
pub mod delivery;
pub mod digest;
pub mod expression;
mod failure;
mod forward;
pub mod gate;
pub mod graph;
mod inspection;
mod legs;
pub mod manifest;
pub mod price;
mod purchase;
pub mod signed;
mod signer;
mod usd;
mod verify;

pub use alloy_primitives::{Address, B256};

pub use self::{
    call::{Call, MAX_BODY_BYTES},
    failure::{BINDING_CHECKS, Blame, Failure, GRAPH_CHECKS, SELLER_CHECKS},
    inspection::{Answer, Head, Inspection, Progress},
    legs::{Legs, Nested, root},
    manifest::{InvalidManifest, Manifest, SignedManifest},
    price::{Quote, Unserved},
    purchase::{Purchase, ReceiptFile, ReceiptFormat},
    signer::{Domain, InvalidKey, Signature, Signed, Signer},
    usd::{InvalidDecimal, Usd, millionths},
    verify::{Verified, verify},
};
