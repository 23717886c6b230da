//! Tests of whole processes, through the `earnest` binary and real sockets.

mod agents;
mod dashboard;
mod demo;
mod harness;
mod heartwood;
mod measure;
mod money;
mod operations;
mod probe;
mod purchase;
mod readme;
mod relay;
mod sandbox;
mod setup;
mod shim;
mod stock;
mod support;
mod vectors;
mod verify;
