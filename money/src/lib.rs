//! Money: amounts, what a call costs, and how much a deal may have at stake.
//!
//! Every amount is an integer, in millionths of a dollar.

mod exposure;
pub mod import;
mod price;
mod usd;

pub use self::{
    exposure::{Exposure, Overrun},
    price::{ModelPrice, NoPrice, Quote, Rates},
    usd::{InvalidDecimal, Usd, millionths},
};
