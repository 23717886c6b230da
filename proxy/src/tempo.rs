//! Tempo transactions, the payers' and the seller's own, and what has become of them.
//!
//! The seller's own use expiring nonces. So replicas share no counter, and one that has not been mined
//! by its time never will be, and can safely be replaced.

use std::{num::NonZeroU64, time::Duration};

use alloy::{
    eips::{Decodable2718, Encodable2718},
    primitives::{Bytes, U64, U256, keccak256},
    providers::{Provider, RootProvider},
    rpc::client::RpcClient,
    signers::{SignerSync, local::PrivateKeySigner},
    sol_types::SolCall,
    transports::http::reqwest,
};
use earnest_escrow::{
    Error, Escrow,
    method::{Code, Refusal},
};
use earnest_service::{Backoff, unix_time};
use earnest_signed::{Address, B256, Signer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempo_alloy::{
    TempoNetwork,
    primitives::{
        AASigned, TempoTransaction, is_tip20_prefix,
        transaction::{Call, TEMPO_EXPIRING_NONCE_KEY},
    },
};
use url::Url;

use crate::error::malformed;

const RPC_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a request waits for its transaction before it is told to come back.
pub(crate) const MINING_WAIT: Duration = Duration::from_secs(10);
pub(crate) const POLL: Duration = Duration::from_millis(100);

/// Tempo allows an expiring nonce 30 seconds.
const VALID_SECONDS: u64 = 25;
/// How far one node behind a shared endpoint may trail another.
const LAG_SECONDS: u64 = 30;
/// How long a payer's transaction is watched if it does not expire sooner.
const WATCH_SECONDS: u64 = 24 * 60 * 60;
/// Room for a transfer or a close that fills several new storage slots. Only gas used is paid for.
const GAS_LIMIT: u64 = 2_000_000;

pub(crate) struct Tempo {
    pub(crate) node: RootProvider<TempoNetwork>,
    pub(crate) id: u64,
    pub(crate) token: Address,
    key: PrivateKeySigner,
}

/// A signed transaction.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Transaction {
    pub(crate) watch: Watch,
    bytes: Bytes,
}

/// What it takes to learn a transaction's outcome.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Watch {
    pub(crate) hash: B256,
    /// The Unix time after which it is not mined.
    pub(crate) lapses: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Succeeded,
    /// It reverted or has lapsed, and so moved no money and never will.
    Failed,
    Unknown,
}

impl Tempo {
    pub(crate) fn new(rpc: Url, escrow: &Escrow, signer: &Signer) -> Result<Self, Error> {
        let http = reqwest::Client::builder()
            .timeout(RPC_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        Ok(Self {
            node: RootProvider::new(RpcClient::new_http_with_client(http, rpc)),
            id: escrow.domain().chain_id,
            token: escrow.token(),
            key: PrivateKeySigner::from_bytes(&signer.secret().into())
                .expect("a signer holds a valid key"),
        })
    }

    pub(crate) fn seller(&self) -> Address {
        self.key.address()
    }

    pub(crate) fn has_tempo_token(&self) -> bool {
        is_tip20_prefix(self.token)
    }

    /// Sends a payer's transaction, if it is given, and waits until it has succeeded.
    ///
    /// The node's refusal is final only for a `new` transaction, since a copy of another may be on its way.
    pub(crate) async fn settle(
        &self,
        watch: Watch,
        transaction: Option<&Transaction>,
        new: bool,
    ) -> Result<(), Refusal> {
        let settled = async {
            if let Some(transaction) = transaction
                && self.is_refused(transaction).await
                && new
            {
                return Err(Code::VerificationFailed.because(
                    "the chain refused the transaction: its payer may have too little, or it has expired",
                ));
            }
            let mut backoff = Backoff::between(POLL / 16, POLL);
            loop {
                match self.outcome(watch).await {
                    Ok(Outcome::Succeeded) => return Ok(()),
                    Ok(Outcome::Failed) => {
                        return Err(Code::VerificationFailed.because("the transaction failed"));
                    }
                    Ok(Outcome::Unknown) | Err(_) => backoff.wait().await,
                }
            }
        };
        tokio::time::timeout(MINING_WAIT, settled).await.unwrap_or_else(|_| Err(pending()))
    }

    pub(crate) async fn outcome(&self, watch: Watch) -> Result<Outcome, Error> {
        // The time is read first, so that no block between the two reads can hold the transaction.
        let end = watch.lapses + LAG_SECONDS;
        let lapsed = unix_time() > end && self.now().await? > end;
        let receipt = self.ask("eth_getTransactionReceipt", json!([watch.hash])).await?;
        Ok(match receipt["status"].as_str() {
            Some("0x1") => Outcome::Succeeded,
            Some("0x0") => Outcome::Failed,
            None if lapsed && receipt.is_null() => Outcome::Failed,
            _ => Outcome::Unknown,
        })
    }

    pub(crate) async fn broadcast(&self, transaction: &Transaction) -> Result<(), Error> {
        self.ask("eth_sendRawTransaction", json!([transaction.bytes])).await.map(drop)
    }

    /// Calls a contract as the seller, without a transaction.
    pub(crate) async fn read<C: SolCall>(&self, to: Address, call: C) -> Result<C::Return, Error> {
        let request =
            json!({"from": self.seller(), "to": to, "input": Bytes::from(call.abi_encode())});
        let output = self.ask("eth_call", json!([request, "latest"])).await?;
        let output = Bytes::deserialize(output).unwrap_or_default();
        C::abi_decode_returns_validate(&output).map_err(|_| Error::WrongContract(to))
    }

    /// Signs a call from the seller, unless it would revert.
    pub(crate) async fn sign(&self, to: Address, call: impl SolCall) -> Result<Transaction, Error> {
        let input = Bytes::from(call.abi_encode());
        self.read(to, call).await?;
        let price = self.node.get_gas_price().await?;
        let transaction = TempoTransaction {
            chain_id: self.id,
            fee_token: Some(self.token),
            max_fee_per_gas: price.saturating_mul(2),
            gas_limit: GAS_LIMIT,
            calls: vec![Call { to: to.into(), value: U256::ZERO, input }],
            nonce_key: TEMPO_EXPIRING_NONCE_KEY,
            valid_before: NonZeroU64::new(self.now().await? + VALID_SECONDS),
            ..Default::default()
        };
        let signature = self.key.sign_hash_sync(&transaction.signature_hash());
        let signature = signature.expect("a local key signs any digest");
        Ok(Transaction::of(&AASigned::new_unhashed(transaction, signature.into())))
    }

    /// Whether the node says no and does not have it. Without an answer, it may have arrived.
    async fn is_refused(&self, transaction: &Transaction) -> bool {
        let sent = self.node.send_raw_transaction(&transaction.bytes).await;
        if !sent.is_err_and(|error| error.is_error_resp()) {
            return false;
        }
        let known = self.ask("eth_getTransactionByHash", json!([transaction.watch.hash])).await;
        known == Ok(Value::Null)
    }

    pub(crate) async fn now(&self) -> Result<u64, Error> {
        let block = self.ask("eth_getBlockByNumber", json!(["latest", false])).await?;
        let time = U64::deserialize(&block["timestamp"]);
        Ok(time.map_err(|_| Error::Unavailable("it has no latest block".into()))?.to())
    }

    async fn ask(&self, method: &'static str, parameters: Value) -> Result<Value, Error> {
        Ok(self.node.raw_request(method.into(), parameters).await?)
    }
}

impl Transaction {
    /// Encodes it afresh, so that it has one hash however it was spelled.
    pub(crate) fn of(signed: &AASigned) -> Self {
        let bytes = Bytes::from(signed.encoded_2718());
        let valid_before = signed.tx().valid_before.map_or(u64::MAX, NonZeroU64::get);
        let lapses = valid_before.min(unix_time() + WATCH_SECONDS);
        Self { watch: Watch { hash: keccak256(&bytes), lapses }, bytes }
    }
}

/// Reads a payer's transaction from hex.
pub(crate) fn decode(hex: &str) -> Result<AASigned, Refusal> {
    let bytes: Bytes = hex.parse().map_err(malformed)?;
    AASigned::decode_2718_exact(&bytes).map_err(|_| malformed("that is not a Tempo transaction"))
}

pub(crate) fn pending() -> Refusal {
    Code::Pending.because("the transaction's outcome is not known yet: send this credential again")
}
