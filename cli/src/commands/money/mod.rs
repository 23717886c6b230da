//! What the commands that move money share.

mod party;
mod plan;

pub use self::{
    party::{Deal, Party},
    plan::{Consent, Place, Plan},
};
