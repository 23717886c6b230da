//! The server that the seller resells: the sandbox's provider, or one outside.

use std::path::Path;

use anyhow::ensure;
use earnest_harness::manifest::{Origin, read_roots, write_roots};
use earnest_llm::without_version;

use crate::{
    files::read_text,
    provider::{self, Provider},
    setup::Setup,
};

pub(crate) struct Upstream {
    pub(crate) origin: Origin,
    /// Its root certificates, in PEM.
    pub(crate) roots: String,
    pub(crate) key: String,
}

impl Upstream {
    /// The sandbox's own provider.
    pub(crate) fn embedded(provider: &Provider, setup: &Setup) -> anyhow::Result<Self> {
        let origin = Origin {
            host: provider::HOST.into(),
            port: setup.provider.port(),
            prefix: String::new(),
        };
        Ok(Self { origin, roots: read_text(provider.ca_path())?, key: setup.provider_key.clone() })
    }

    /// The upstream that `--upstream` names. With no CA given, its root is found among the public ones.
    pub(crate) async fn external(origin: &Origin, ca: Option<&Path>) -> anyhow::Result<Self> {
        let key = std::env::var("UPSTREAM_API_KEY").unwrap_or_default().trim().to_owned();
        ensure!(!key.is_empty(), "--upstream needs the upstream's key in UPSTREAM_API_KEY");
        let roots = match ca {
            Some(ca) => {
                let roots = read_roots(&read_text(ca)?).unwrap_or_default();
                ensure!(!roots.is_empty(), "{} holds no PEM certificate", ca.display());
                roots
            }
            None => {
                let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS;
                vec![earnest_leg::probe(&origin.host, origin.port, public).await?.root]
            }
        };
        // Written anew, so that a private key in the same file never reaches the manifest.
        let roots = write_roots(&roots);
        let prefix = without_version(&origin.prefix).into();
        Ok(Self { origin: Origin { prefix, ..origin.clone() }, roots, key })
    }
}
