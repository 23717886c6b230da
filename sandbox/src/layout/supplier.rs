//! A second seller, from which the first buys.

use anyhow::Context;
use earnest_escrow::Escrow;
use earnest_harness::Manifest;
use earnest_proxy::{Config, Proxy, Secrets};
use earnest_signed::B256;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Layout;
use crate::{files::write_private, setup::http};

impl Layout<'_> {
    /// The supplier's manifest, if there is one.
    pub(crate) fn supplier_manifest(&self) -> anyhow::Result<Option<Manifest>> {
        let Some(file) = &self.options.supplier else { return Ok(None) };
        let text = self.manifest_with(std::slice::from_ref(file), None, "")?;
        let [key, _] = self.setup.supply_keys()?;
        Ok(Some(Manifest::sign(text, &self.domain, &key)?))
    }

    /// Bonds and starts the supplier in this process, and writes the settings that buy from it.
    pub(crate) async fn start_supplier(
        &self,
        manifest: &Manifest,
        bond: u64,
    ) -> anyhow::Result<impl Future<Output = std::io::Result<()>> + use<>> {
        let [key, purchaser] = self.setup.supply_keys()?;
        let escrow = Escrow::connect(http(self.setup.chain)?, self.domain.contract, &key).await?;
        if escrow.bond_of(key.address()).await?.total == 0 {
            let bonded = escrow.bond(bond).await;
            bonded.context("--supplier needs a folder that was first used with it")?;
        }

        let listener = TcpListener::bind((self.setup.proxy.ip(), 0)).await?;
        let listen = listener.local_addr()?;
        for name in self.document()?.sellers.keys() {
            let mut config = self.buyer_from(listen, key.address())?;
            (config.books, config.audit.enabled) = (format!("{name}.buyer.sqlite"), false);
            let file = |extension| self.dir.join(format!("{name}.buyer.{extension}"));
            write_private(&file("toml"), toml::to_string(&config)?)?;
            write_private(&file("key"), B256::new(purchaser.secret()).to_string())?;
        }

        let books = self.dir.join("supplier.sqlite").display().to_string();
        let config = Config { listen, books, ..self.proxy()? };
        let secrets = Secrets { signer: key, ..self.secrets(manifest.document())? };
        let proxy = Proxy::start(&config, manifest.signed().text.clone(), secrets).await?;
        Ok(proxy.serve(listener, CancellationToken::new()))
    }
}
