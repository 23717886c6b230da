//! What an agent, and a seller that serves one, can count on.

mod ask;
mod deals;
mod failures;
mod fidelity;
mod limits;
mod orders;
mod pricing;
mod providers;
mod rig;
mod sdks;
mod streams;
mod upstream;
