//! What a seller offers to run, and how a receipt for it is checked.
//!
//! A seller publishes a [`Manifest`]. A buyer signs an [`Order`](earnest_signed::Order) for one [`Call`].
//! The seller runs the route's graph of attested legs, streams them as a [`delivery`], and signs a
//! [`Receipt`](earnest_signed::Receipt). Together these are a [`Purchase`].
//!
//! [`verify`] derives every leg's request from the manifest and the call, opens the legs and
//! recomputes the price. An [`Inspection`] does the same while the legs arrive. Neither does I/O or
//! reads a clock, so buyer, seller and notary always agree.

pub mod delivery;
pub mod expression;
mod failure;
mod forward;
pub mod gate;
pub mod graph;
mod inspection;
mod legs;
pub mod manifest;
mod purchase;
mod verify;

// Exported here so that an agent needs only this crate and the buyer.
pub use earnest_llm::{self as api, Call};
pub use earnest_money::Usd;

pub use self::{
    failure::{Blame, Check, Failure},
    forward::MAX_STREAM_BYTES,
    inspection::{Answer, Head, Inspection, Progress},
    legs::{Legs, Nested, root},
    manifest::{InvalidManifest, Manifest, SignedManifest, Unserved},
    purchase::{Purchase, ReceiptFile, ReceiptFormat},
    verify::{Verified, verify},
};
