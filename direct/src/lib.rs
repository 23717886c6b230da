//! Calls that go straight to a server of the user's choosing, with no seller and no notary.

mod drand;
mod heartwood;
mod http;

pub use self::{
    drand::{Drand, DrandError},
    heartwood::examine_heartwood,
    http::{client, innermost_cause, is_private},
};
