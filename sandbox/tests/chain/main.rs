//! The escrow's client and bytecode, on the embedded chain and on anvil in Tempo mode.

mod embedded;
mod fees;
mod flows;
mod gas;
mod market;
mod node;
mod unreliable;
