//! Calls that go straight to a server of the user's choosing, with no seller and no notary.
//!
//! An [`Endpoint`] is a model's API, and [`Drand`] is the beacon. [`calibrate`] measures an endpoint,
//! and an [`Audit`] tests one. Both leave the statistics to [`earnest_evidence`].

mod audit;
mod calibrate;
mod drand;
mod endpoint;
mod error;
mod heartwood;
mod http;

pub use self::{
    audit::{Audit, AuditOptions, Reference, generate_pool},
    calibrate::calibrate,
    drand::{Drand, DrandError},
    endpoint::{CallError, Endpoint, InvalidEndpoint, Key, NoReply, Tokens},
    error::Error,
    heartwood::examine_heartwood,
    http::{client, innermost_cause, is_private},
};
