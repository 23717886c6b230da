//! A stand-in for Tempo's channel precompile, which anvil lacks.
//!
//! A contract at the precompile's address keeps the channels. Two things are beyond a contract, so a
//! relay in front of anvil writes them into storage: each payer's implicit approval, and the hash of
//! each opening transaction, which is part of a channel's id.

use alloy::{
    consensus::transaction::SignerRecoverable,
    eips::Decodable2718,
    primitives::{Address, B256, Bytes, U64, keccak256},
    sol_types::SolCall,
};
use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use serde::Deserialize;
use serde_json::{Value, json};
use tempo_alloy::{
    contracts::precompiles::{
        ITIP20ChannelReserve::openCall, TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE,
    },
    primitives::AASigned,
};
use url::Url;

use super::PATH_USD;

/// Where a TIP-20 token keeps its allowances, and the stand-in its opening hashes.
const ALLOWANCES: B256 = B256::with_last_byte(10);
const OPENING_HASHES: B256 = B256::ZERO;

/// anvil's estimates for calls to the stand-in fall a little short.
const EXTRA_GAS: u64 = 50_000;

#[derive(Clone)]
struct Relay {
    anvil: Url,
    http: reqwest::Client,
}

/// Puts the contract on `anvil`, and returns the JSON-RPC endpoint to use in its place.
pub(super) async fn install(anvil: Url) -> reqwest::Result<Router> {
    let relay = Relay { anvil, http: reqwest::Client::builder().no_proxy().build()? };
    relay
        .ask("anvil_setCode", json!([RESERVE, include_str!("channel_stand_in.hex").trim()]))
        .await?;
    let pass = async |State(relay): State<Relay>, Json(request): Json<Value>| {
        relay.pass(&request).await.map(Json).map_err(|_| StatusCode::BAD_GATEWAY)
    };
    Ok(Router::new().route("/", post(pass)).with_state(relay))
}

impl Relay {
    async fn pass(&self, request: &Value) -> reqwest::Result<Value> {
        let (method, subject) = (request["method"].as_str().unwrap_or(""), &request["params"][0]);
        if !subject.to_string().to_lowercase().contains(&format!("{RESERVE:x}")) {
            return self.send(request).await;
        }
        if let Ok(payer) = Address::deserialize(&subject["from"]) {
            self.approve(payer).await?;
        } else if let Ok(bytes) = Bytes::deserialize(subject)
            && let Ok(signed) = AASigned::decode_2718_exact(&bytes)
            && let Ok(payer) = signed.recover_signer()
        {
            self.approve(payer).await?;
            let last = signed.tx().calls.last();
            if let Some(open) = last.and_then(|call| openCall::abi_decode(&call.input).ok()) {
                let hash = signed.expiring_nonce_hash(payer);
                self.store(RESERVE, entry(OPENING_HASHES, open.salt), hash).await?;
            }
        }

        let mut answer = self.send(request).await?;
        let estimate = match method {
            "eth_estimateGas" => answer.pointer_mut("/result"),
            "eth_fillTransaction" => answer.pointer_mut("/result/tx/gas"),
            _ => None,
        };
        if let Some(estimate) = estimate
            && let Ok(gas) = U64::deserialize(&*estimate)
        {
            *estimate = json!(gas + U64::from(EXTRA_GAS));
        }
        Ok(answer)
    }

    async fn approve(&self, payer: Address) -> reqwest::Result<()> {
        let slot = entry(entry(ALLOWANCES, payer.into_word()), RESERVE.into_word());
        self.store(PATH_USD, slot, B256::repeat_byte(0xff)).await
    }

    async fn store(&self, contract: Address, slot: B256, value: B256) -> reqwest::Result<()> {
        self.ask("anvil_setStorageAt", json!([contract, slot, value])).await
    }

    async fn ask(&self, method: &str, params: Value) -> reqwest::Result<()> {
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params});
        self.send(&request).await.map(drop)
    }

    async fn send(&self, request: &Value) -> reqwest::Result<Value> {
        self.http.post(self.anvil.clone()).json(request).send().await?.json().await
    }
}

/// The slot of a key in a Solidity mapping.
fn entry(mapping: B256, key: B256) -> B256 {
    keccak256([key.0, mapping.0].concat())
}
