//! The chain's JSON-RPC. It keeps no history, so every block tag means the present.

use std::sync::Arc;

use alloy::primitives::U64;
use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{
    CHAIN_ID,
    ledger::{Ledger, Refusal},
};

#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    id: Value,
    method: String,
    #[serde(default)]
    params: Value,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the embedded chain does not have this method")]
    UnknownMethod,
    #[error("invalid parameter: {0}")]
    BadParameter(#[from] serde_json::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

pub(super) fn router(ledger: Ledger) -> Router {
    Router::new().route("/", post(answer)).with_state(Arc::new(Mutex::new(ledger)))
}

async fn answer(
    State(ledger): State<Arc<Mutex<Ledger>>>,
    Json(request): Json<Request>,
) -> Result<Json<Value>, StatusCode> {
    let mut ledger = ledger.lock_owned().await;
    let work = tokio::task::spawn_blocking(move || match request.run(&mut ledger) {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": request.id, "result": result }),
        Err(failure) => json!({ "jsonrpc": "2.0", "id": request.id, "error": failure.to_json() }),
    });
    work.await.map(Json).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

impl Request {
    fn run(&self, ledger: &mut Ledger) -> Result<Value, Failure> {
        Ok(match self.method.as_str() {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "eth_gasPrice" | "eth_maxPriorityFeePerGas" => json!(U64::ZERO),
            "eth_getBlockByNumber" => json!(ledger.head()),
            "eth_getTransactionCount" => json!(U64::from(ledger.nonce(self.first()?))),
            "eth_call" => json!(ledger.call(self.first()?)?.0),
            "eth_estimateGas" => json!(U64::from(ledger.call(self.first()?)?.1)),
            "eth_sendRawTransaction" => json!(ledger.submit(self.first()?)?),
            "eth_getTransactionByHash" => {
                json!(ledger.mined(self.first()?).map(|mined| &mined.transaction))
            }
            "eth_getTransactionReceipt" => {
                json!(ledger.mined(self.first()?).map(|mined| &mined.receipt))
            }
            _ => return Err(Failure::UnknownMethod),
        })
    }

    fn first<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        T::deserialize(&self.params[0])
    }
}

impl Failure {
    fn to_json(&self) -> Value {
        let message = self.to_string();
        match self {
            Self::UnknownMethod => json!({ "code": -32601, "message": message }),
            Self::BadParameter(_) => json!({ "code": -32602, "message": message }),
            Self::Refused(Refusal::Reverted(data)) => {
                json!({ "code": 3, "message": message, "data": data })
            }
            Self::Refused(_) => json!({ "code": -32000, "message": message }),
        }
    }
}
