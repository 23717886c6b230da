//! Calls that go straight to a server of the user's choosing, with no seller and no notary.

mod drand;
mod http;

pub use self::{
    drand::{Drand, DrandError},
    http::{client, innermost_cause, is_private},
};
