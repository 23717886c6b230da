//! A server on loopback, through real sockets.

mod connections;
mod monitor;
mod support;
mod tls;
