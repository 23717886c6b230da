//! What the commands that move money share.

mod party;
mod plan;

pub use self::{
    party::{BookedDeal, Party},
    plan::{Consent, Place, Plan},
};
