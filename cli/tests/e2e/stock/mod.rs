//! Stock MPP clients against the proxy, on anvil in Tempo mode, with no buyer process.

mod charge;
mod clients;
mod replicas;
mod session;
mod stall;
