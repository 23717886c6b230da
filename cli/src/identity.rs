//! Where a command finds a role's settings and key.

use std::{
    fmt::Display,
    path::{self, Path, PathBuf},
    str::FromStr,
};

use anyhow::ensure;
use earnest_account::Party;
use earnest_evidence::trust::Trust;
use earnest_signed::Signer;
use serde::de::DeserializeOwned;

use crate::{
    files,
    settings::{self, Override},
};

/// Where a role's settings and key are.
#[derive(clap::Args)]
pub struct Identity {
    /// The settings' file, from whose folder its own paths count [default: ./ROLE.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The key's file [default: ROLE.key beside the settings]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// A setting in place of the file's and the environment's, such as listen=127.0.0.1:9000
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Override>,
}

impl Identity {
    /// Reads the settings and the key of `role`, and moves to the settings' folder.
    pub fn load<C: DeserializeOwned, K: FromStr<Err: Display>>(
        &self,
        role: &str,
    ) -> anyhow::Result<(C, K)> {
        let config =
            path::absolute(self.config.clone().unwrap_or_else(|| format!("{role}.toml").into()))?;
        let key = self.key.clone().unwrap_or_else(|| config.with_file_name(format!("{role}.key")));
        let maker = if role == "proxy" { "seller" } else { role };
        ensure!(
            config.exists(),
            "there is no {}; `earnest init {maker}` makes one",
            config.display()
        );
        let loaded = (settings::read(&config, role, &self.set)?, files::key(&key)?);
        std::env::set_current_dir(config.parent().unwrap_or(Path::new("/")))?;
        Ok(loaded)
    }

    /// The buyer of `buyer.toml` on the chain, and what it pins.
    pub async fn buyer(&self) -> anyhow::Result<(Party, Trust)> {
        let (config, signer): (earnest_buyer::Config, Signer) = self.load("buyer")?;
        config.check()?;
        let trust = files::json(&config.trust)?;
        Ok((Party::buyer(config, &signer, &trust).await?, trust))
    }

    /// The seller of `proxy.toml` on the chain.
    pub async fn seller(&self) -> anyhow::Result<Party> {
        let (config, signer) = self.load("proxy")?;
        Ok(Party::seller(config, &signer).await?)
    }

    /// Whether any flag was given.
    pub fn is_given(&self) -> bool {
        self.config.is_some() || self.key.is_some() || !self.set.is_empty()
    }
}
