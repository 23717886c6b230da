//! Money under cheats, crashes and outages, and the commands that move it.

mod cheating_buyer;
mod cheating_seller;
mod commands;
mod crashes;
mod deficit;
mod delivery_contract;
mod false_deficit;
mod outages;
mod replicas;
pub mod rig;
mod unattended;
