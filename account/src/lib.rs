//! A buyer's or a seller's money, handled by hand: what its books and the chain say together.
//!
//! A [`Party`] only reads its books, so its process may be running. A [`Settlement`], a [`Dispute`]
//! and [`Earnings`] each say what would move before anything is sent. Money is in millionths of a
//! dollar.

mod dispute;
mod earnings;
mod error;
mod listing;
mod party;
mod settlement;

pub use self::{
    dispute::{Case, Dispute, Remedy},
    earnings::Earnings,
    error::Error,
    listing::{ListedDeal, Listing},
    party::{BookedDeal, Party},
    settlement::Settlement,
};
