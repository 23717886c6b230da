//! The notary: it relays provers' TLS connections, seals what it relayed, and rules on disputes.
//!
//! It keeps no state, so a replica needs only the [`NotaryKey`] and the [`Config`]. Everything is
//! served on one TLS port, under a certificate made from that key. `docs/notary.md` is the
//! operator's manual.

mod address;
pub mod client;
mod config;
mod dial;
mod key;
mod rulings;
mod server;

pub use self::{
    config::{Config, ConfigError, Host, Limits, Token},
    key::{InvalidNotaryKey, NotaryKey},
    server::{ServeError, serve},
};

const RULINGS_PATH: &str = "/earnest/rulings";
/// The ALPN name under which health and rulings are served.
const HTTP: &[u8] = b"http/1.1";
