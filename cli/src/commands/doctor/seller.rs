//! A seller's checks.

use earnest_escrow::Escrow;
use earnest_harness::Manifest;
use earnest_proxy::Config;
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
        secrets.try_upstreams(&Manifest::sign(text, &escrow.domain(), &signer)?).await?;
        Ok(((), "each can be attested through the notary".into()))
    });
    upstreams.await
}
