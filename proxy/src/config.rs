//! A proxy's settings.

use std::{net::SocketAddr, path::PathBuf};

use earnest_signed::Address;
use serde::{Deserialize, Serialize};
use url::Url;

/// A proxy's settings. Prices and limits are in its manifest, which buyers see.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Where to listen.
    pub listen: SocketAddr,
    /// Where health, readiness and metrics are served in plain HTTP, for the operator alone.
    pub monitor: Option<SocketAddr>,
    /// The certificate to serve HTTPS with. With none, a front must do that.
    pub tls: Option<earnest_service::Tls>,
    /// Bounds on connections and unpaid requests.
    #[serde(default)]
    pub limits: earnest_service::Limits,
    /// The manifest's file.
    pub manifest: PathBuf,
    /// The name in its challenges, usually its public host.
    pub realm: String,
    /// The chain's JSON-RPC endpoint.
    pub rpc: Url,
    /// The escrow contract.
    pub escrow: Address,
    /// A SQLite file's path, or a `postgres://` URL.
    pub books: String,
    /// Whether to keep a deal's prompts and answers after it is settled.
    #[serde(default)]
    pub keep_prompts: bool,
    /// The rails offered to stock MPP clients.
    #[serde(default)]
    pub stock: crate::StockConfig,
}
