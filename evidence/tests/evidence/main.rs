//! The beacon, the bets, pools and Heartwood's receipts, through the public API.

mod beacon;
mod bets;
mod heartwood;
mod pool;
mod power;
mod screen;

use std::path::PathBuf;

use earnest_signed::Audit;

/// An audit with α = β = 0.01 and the largest pool.
fn audit(p0: u32, p1: u32) -> Audit {
    let size = earnest_evidence::audit::MAX_POOL_SIZE;
    Audit { poolSize: size, p0, p1, invAlpha: 100, invBeta: 100, round: 1, ..Audit::default() }
}

/// Reads a file of outside data, if the folder that holds them is given.
fn outside_data(name: &str) -> Option<String> {
    let path = PathBuf::from(std::env::var_os("EARNEST_TEST_DATA")?).join(name);
    Some(std::fs::read_to_string(&path).unwrap_or_else(|e| panic!("{}: {e}", path.display())))
}
