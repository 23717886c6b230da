//! Legs through a real notary, on loopback: against real servers, scripted ones, and provers that
//! cheat.

mod cheats;
mod curious;
mod guards;
mod probe;
mod responses;
mod rulings;
mod secrecy;
mod servers;
mod support;
mod vectors;
mod warm;
