//! Disputes over real receipts: each cheat is carried out, and gets its own refusal.

mod beacon;
mod deadline;
mod deficit;
mod effort;
mod market;
mod owed;
mod receipt;
mod terms;
