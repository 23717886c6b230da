//! A local randomness beacon that speaks drand's HTTP API.
//!
//! Its signatures are real BLS, in quicknet's scheme. Unlike drand's they come from one key, so
//! whoever can read the beacon's folder knows every future round.

use std::{io, path::Path, sync::Arc};

use alloy::primitives::B256;
use anyhow::{Context, anyhow};
use axum::{
    Json, Router,
    extract::{self, State},
    http::StatusCode,
    routing::get,
};
use blst::min_sig::SecretKey;
use earnest_evidence::beacon::{Chain, Pulse, Scheme};
use earnest_service::unix_time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::files::write_private;

/// A beacon with a round every second.
#[derive(Clone)]
pub struct Beacon {
    key: SecretKey,
    chain: Chain,
}

/// What makes a beacon the same one after a restart.
#[derive(Serialize, Deserialize)]
struct Origin {
    seed: B256,
    genesis: u64,
}

impl Beacon {
    /// Loads the beacon kept in `dir`, or starts a new one there.
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let file = dir.join("beacon.json");
        let origin = Origin::load_or_create(dir, &file)
            .with_context(|| format!("cannot keep the beacon in {}", file.display()))?;
        let key = SecretKey::key_gen(origin.seed.as_slice(), &[])
            .map_err(|error| anyhow!("cannot derive the beacon's key: {error:?}"))?;
        let mut chain = Chain {
            hash: B256::ZERO,
            public_key: key.sk_to_pk().compress().into(),
            genesis: origin.genesis,
            period: 1,
            scheme: Scheme::Unchained,
            group_hash: B256::ZERO,
            id: "sandbox".into(),
        };
        chain.hash = chain.computed_hash();
        Ok(Self { key, chain })
    }

    /// The chain that buyers and notaries pin.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The pulse of any round, due or not.
    pub fn pulse(&self, round: u64) -> Pulse {
        let scheme = self.chain.scheme;
        let signature = self.key.sign(&scheme.message(round, &[]), scheme.domain_tag(), &[]);
        Pulse::new(round, signature.compress().into(), Vec::new())
    }

    /// Serves `/info`, `/public/latest` and `/public/{round}`, bare and under the chain's hash,
    /// until the future is dropped.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let api = Router::new()
            .route("/info", get(info))
            .route("/public/latest", get(latest))
            .route("/public/{round}", get(round));
        let app = api.clone().nest(&format!("/{:x}", self.chain.hash), api);
        axum::serve(listener, app.with_state(Arc::new(self))).await
    }

    fn latest_round(&self) -> u64 {
        (self.chain.first_round_at_or_after(unix_time() + 1) - 1).max(1)
    }
}

impl Origin {
    fn load_or_create(dir: &Path, file: &Path) -> anyhow::Result<Self> {
        if !file.try_exists()? {
            std::fs::create_dir_all(dir)?;
            let origin = Self { seed: B256::new(rand::random()), genesis: unix_time() };
            write_private(file, serde_json::to_vec(&origin)?)?;
        }
        Ok(serde_json::from_slice(&std::fs::read(file)?)?)
    }
}

async fn info(State(beacon): State<Arc<Beacon>>) -> Json<Value> {
    let chain = &beacon.chain;
    Json(json!({
        "public_key": alloy::hex::encode(&chain.public_key),
        "period": chain.period,
        "genesis_time": chain.genesis,
        "hash": format!("{:x}", chain.hash),
        "groupHash": format!("{:x}", chain.group_hash),
        "schemeID": chain.scheme,
        "metadata": { "beaconID": chain.id },
    }))
}

async fn latest(State(beacon): State<Arc<Beacon>>) -> Json<Pulse> {
    Json(beacon.pulse(beacon.latest_round()))
}

/// As in drand's own server, round 0 is the latest and a round not yet due is not found.
async fn round(
    State(beacon): State<Arc<Beacon>>,
    extract::Path(round): extract::Path<u64>,
) -> Result<Json<Pulse>, StatusCode> {
    let latest = beacon.latest_round();
    if round > latest {
        return Err(StatusCode::NOT_FOUND);
    }
    Ok(Json(beacon.pulse(if round == 0 { latest } else { round })))
}
