//! The flags and the variables with which an endpoint is reached.

use std::path::PathBuf;

use earnest_direct::{Endpoint, Key};
use earnest_harness::manifest::read_roots;
use url::Url;

use crate::files;

/// The environment variable that holds an endpoint's API key.
pub const KEY_VARIABLE: &str = "UPSTREAM_API_KEY";

/// The environment variable that holds the key of the endpoint to compare with.
pub const REFERENCE_KEY_VARIABLE: &str = "REFERENCE_API_KEY";

#[derive(clap::Args)]
pub struct Connection {
    /// Root certificates in PEM, besides the public ones
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// How many questions to ask at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub parallel: u16,
}

impl Connection {
    /// The endpoint at `url`. It is sent the key in `key_variable`, if that is set.
    pub fn to(&self, url: &Url, key_variable: &str) -> anyhow::Result<Endpoint> {
        let roots = match &self.ca {
            Some(file) if url.scheme() == "https" => read_roots(&files::roots(file)?)?,
            _ => Vec::new(),
        };
        let secret = std::env::var(key_variable).unwrap_or_default().trim().to_owned();
        Ok(Endpoint::new(url, Key { name: key_variable.into(), secret }, &roots)?)
    }
}
