//! What a proxy is given outside its files, and the variables that carry it.

use std::collections::BTreeMap;

use earnest_signed::Signer;

use crate::error::StartError;

const NOTARY_TOKEN: &str = "EARNEST_NOTARY_TOKEN";

/// A proxy's secrets.
pub struct Secrets {
    /// The seller's key.
    pub signer: Signer,
    /// The access token for the notary.
    pub notary_token: String,
    /// The key for each upstream that takes one, by the manifest's name for it.
    pub upstream_keys: BTreeMap<String, String>,
}

impl Secrets {
    /// Reads the notary's token and each named upstream's key from the environment.
    pub fn from_environment<'a>(
        signer: Signer,
        upstreams: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, StartError> {
        let read = |variable: String| match std::env::var(&variable) {
            Ok(value) if !value.trim().is_empty() => Ok(value.trim().to_owned()),
            _ => Err(StartError::Unset(variable)),
        };
        let keys = upstreams.into_iter().map(|name| Ok((name.into(), read(key_variable(name))?)));
        Ok(Self {
            signer,
            notary_token: read(NOTARY_TOKEN.into())?,
            upstream_keys: keys.collect::<Result<_, StartError>>()?,
        })
    }

    /// The variables that [`from_environment`](Self::from_environment) would read these from.
    pub fn environment(self) -> Vec<(String, String)> {
        let keys = self.upstream_keys.into_iter().map(|(name, key)| (key_variable(&name), key));
        keys.chain([(NOTARY_TOKEN.into(), self.notary_token)]).collect()
    }
}

/// Each upstream has its own, so that no provider is ever sent another's key.
fn key_variable(upstream: &str) -> String {
    format!("EARNEST_UPSTREAM_KEY_{}", upstream.to_uppercase().replace('-', "_"))
}
