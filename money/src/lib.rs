//! Money: amounts, what a call costs, and how much a deal may have at stake.
//!
//! Every amount is an integer, in millionths of a dollar.

mod exposure;
pub mod import;
mod model;
mod quote;
mod rates;
mod usd;

pub use self::{
    exposure::{Exposure, Overrun},
    model::{Allowed, ModelPrice, Multiplier, NoPrice},
    quote::Quote,
    rates::{Rates, Tier},
    usd::{InvalidDecimal, Usd, millionths},
};
