//! A buyer's checks.

use anyhow::ensure;
use earnest_buyer::{Config, Inputs};
use earnest_direct::Drand;
use earnest_escrow::Escrow;
use earnest_service::unix_time;
use earnest_signed::Signer;

use super::{
    Checkup, Role,
    shared::{FIX_SETTINGS, describe},
};
use crate::{
    commands::buyer::{read_api_key, read_inputs},
    identity::Identity,
};

/// How far back to look for a round, so that one that is only just due is not asked for.
const BEACON_LAG_SECONDS: u64 = 10;

pub async fn examine(identity: &Identity, checkup: &mut Checkup) -> Option<()> {
    let settings = checkup.check("settings", FIX_SETTINGS, async {
        let (config, signer): (Config, Signer) = identity.load("buyer")?;
        config.check()?;
        let detail = format!("buys as {}, up to {}", signer.address(), config.budget);
        let inputs = read_inputs(&config, signer)?;
        inputs.trust.beacon.check()?;
        Ok(((config, inputs), detail))
    });
    let (config, Inputs { signer, trust, .. }) = settings.await?;

    let api_key = checkup.check("secrets", "Add it to .env, as NAME=value.", async {
        Ok((read_api_key()?, "the API key is set".into()))
    });
    api_key.await;

    let beacon = checkup.check("beacon", "Correct `drand`, or the trust file's `beacon`.", async {
        let round = trust.beacon.first_round_at_or_after(unix_time() - BEACON_LAG_SECONDS);
        Drand::new(&config.drand, trust.beacon.clone())?.pulse(round).await?;
        Ok(((), format!("round {round} of {} is signed", trust.beacon.id)))
    });
    beacon.await;

    let fix = "Have the proxy started, and check `proxy` and `seller`. Add to the trust file only \
               what you have reason to trust.";
    let manifest = checkup.check("seller", fix, async {
        let manifest = config.fetch_manifest(&trust).await?;
        let models: Vec<_> = manifest.document().models().map(|(name, _)| name).collect();
        let detail = format!("its manifest is trusted, and sells {}", models.join(", "));
        Ok((manifest, detail))
    });
    let manifest = manifest.await;
    let notaries = manifest.and_then(|manifest| trust.notaries_of(&manifest).ok());
    for notary in notaries.unwrap_or_default() {
        checkup.notary(&notary.address, notary.seal_key).await;
        let validity = checkup.check("trust", "Get a new notary.json from its operator.", async {
            let now = unix_time();
            ensure!(notary.is_valid_at(now), "the keys of {} do not count now", notary.address);
            Ok(((), format!("its keys count for {} more days", (notary.not_after - now) / 86_400)))
        });
        validity.await;
    }

    let fix = "Correct `rpc`, or the trust file's `domain` and `beacon`.";
    let escrow = checkup.check("chain", fix, async {
        let escrow = Escrow::connect(config.rpc.clone(), trust.domain.contract, &signer).await?;
        let detail = describe(&escrow);
        ensure!(escrow.domain() == trust.domain, "the trust file does not have the {detail}");
        ensure!(escrow.params().beacon == trust.beacon.hash, "the escrow uses another beacon");
        Ok((escrow, detail))
    });
    let escrow = escrow.await?;
    checkup.clock(&escrow).await;
    checkup.balance(&escrow, Role::Buyer).await;
    checkup.bond(&escrow, config.seller, "Ask the seller to add to its bond.").await;
    Some(())
}
