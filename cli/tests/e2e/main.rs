//! Tests of whole processes, through the `earnest` binary and real sockets.

mod agents;
mod bodies;
mod collecting;
mod dashboard;
mod demo;
mod harness;
mod heartwood;
mod manual;
mod measure;
mod money;
mod operations;
mod prices;
mod probe;
mod purchase;
mod refusals;
mod relay;
mod sandbox;
mod setup;
mod shell;
mod shim;
mod stock;
mod stored;
mod support;
mod vectors;
mod verify;
mod wanted;
