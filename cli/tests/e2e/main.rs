//! Tests of whole processes, through the `earnest` binary and real sockets.

mod demo;
mod heartwood;
mod measure;
mod money;
mod purchase;
mod relay;
mod sandbox;
mod stock;
mod support;
mod vectors;
mod verify;
