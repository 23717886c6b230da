//! The buyer: pays, verifies and audits.
//!
//! [`Buyer::buy`] takes an agent's request and returns only what has been proven to come from the
//! upstream. Behind it, the buyer agrees a deal for each model, screens the seller, hides
//! challenges among the agent's orders, releases money as the evidence allows, and takes a cheat to
//! the notary and the contract. [`Buyer::serve`] offers the same as a local LLM API.

// Each module uses only those in the groups above its own, as `tests/layers.rs` checks.

mod error;
mod priced;
mod progress;
mod retries;
mod tasks;

mod budget;
mod config;
mod reply;

mod audit;

mod life;

mod books;

mod context;
mod counterparty;

mod checkup;
mod deal;

mod seller;

mod buyer;

mod history;
mod status;

mod server;

pub use self::{
    audit::Evidence,
    books::{DealRecord, Records},
    buyer::Buyer,
    config::{AuditConfig, Config, Ratio},
    context::Inputs,
    error::{Error, SellerError, Stop},
    life::Stage,
    reply::{Part, ReceiptId, Reply},
    seller::Question,
    server::{API_KEY_VARIABLE, ApiKey},
    status::{DealStatus, State, Status},
};
