//! A seller's checks.

use anyhow::Context;
use earnest_escrow::Escrow;
use earnest_harness::Manifest;
use earnest_proxy::{Config, KeyStanding};
use earnest_service::Tls;
use earnest_signed::Signer;

use super::{
    Checkup, Role,
    shared::{FIX_SETTINGS, describe},
};
use crate::{
    commands::proxy::{read_manifest, read_secrets},
    identity::Identity,
};

pub async fn examine(identity: &Identity, checkup: &mut Checkup) -> Option<()> {
    let settings = checkup.check("settings", FIX_SETTINGS, async {
        let (config, signer): (Config, Signer) = identity.load("proxy")?;
        config.tls.as_ref().map(Tls::acceptor).transpose()?;
        let (text, document) = read_manifest(&config)?;
        let detail = format!("sells as {}", signer.address());
        Ok(((config, signer, text, document), detail))
    });
    let (config, signer, text, document) = settings.await?;

    let secrets = checkup.check("secrets", "Add it to .env, as NAME=value.", async {
        Ok((read_secrets(signer.clone(), &document)?, "the token and the keys are set".into()))
    });
    let secrets = secrets.await;
    let mut notaries = Vec::new();
    for notary in &document.notaries {
        notaries.push(checkup.notary(&notary.address, notary.seal_key).await);
    }

    let fix = "Correct `rpc` or `escrow`. `earnest deploy` makes an escrow.";
    let escrow = checkup.check("chain", fix, async {
        let escrow = Escrow::connect(config.rpc.clone(), config.escrow, &signer).await?;
        let detail = describe(&escrow);
        Ok((escrow, detail))
    });
    let escrow = escrow.await?;
    checkup.clock(&escrow).await;
    checkup.balance(&escrow, Role::Seller).await;
    checkup.bond(&escrow, signer.address(), "Run: earnest bond add AMOUNT").await;

    // Calls go through the first notary.
    let (secrets, ()) = (secrets?, notaries[0]?);
    let fix = "Check the notary's token and its `hosts`, the key's `length` in the manifest, and \
               its `roots`, which `earnest probe URL` finds.";
    let upstreams = checkup.check("upstream", fix, async {
        let manifest = Manifest::sign(text, &escrow.domain(), &signer)?;
        secrets.try_upstreams(&manifest).await?;
        Ok((manifest, "each can be attested through the notary".into()))
    });
    let manifest = upstreams.await?;

    let fix = "Check the key and its account, the manifest's `url` and `upstream_path`, and that the \
               upstream serves the notary's address.";
    for name in manifest.upstreams().keys().filter(|name| document.calls(name)) {
        let key = checkup.check("key", fix, async {
            let detail = match secrets.try_key(&manifest, name).await.context(name.clone())? {
                KeyStanding::Accepted => format!("{name} accepts the key"),
                KeyStanding::Untested => {
                    format!("only a paid call can show if {name} takes the key")
                }
            };
            Ok(((), detail))
        });
        key.await;
    }
    Some(())
}
