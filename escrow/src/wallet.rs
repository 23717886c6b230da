//! One key's transactions, sent one at a time.

use std::{fmt, sync::Arc, time::Duration};

use alloy::{
    consensus::{SignableTransaction, Transaction, TxEip1559, TxEnvelope},
    eips::{BlockNumberOrTag, Encodable2718},
    network::TxSignerSync,
    primitives::{Bytes, TxKind},
    providers::{Provider, RootProvider},
    rpc::{
        client::RpcClient,
        types::{TransactionReceipt, TransactionRequest},
    },
    signers::local::PrivateKeySigner,
    sol_types::SolCall,
    transports::http::reqwest,
};
use earnest_signed::{Address, B256, Signer};
use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, sleep, timeout},
};
use url::Url;

use crate::{Error, Revert};

const RPC_TIMEOUT: Duration = Duration::from_secs(10);
const MINING_TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(500);
const REBROADCAST: Duration = Duration::from_secs(1);
const NONCE_TRIES: u32 = 4;
/// Two new storage slots on Tempo: a balance that is emptied after the estimate costs that much more to refill.
const GAS_HEADROOM: u64 = 550_000;

/// A key on a chain. Clones share one queue of transactions, so make one for each key and clone it.
#[derive(Clone)]
pub struct Wallet(Arc<Inner>);

struct Inner {
    node: RootProvider,
    key: PrivateKeySigner,
    chain_id: u64,
    mining_timeout: Duration,
    /// The last transaction whose outcome is unknown.
    pending: Mutex<Option<Bid>>,
}

/// What a transaction offers for a nonce.
#[derive(Clone, Copy)]
struct Bid {
    nonce: u64,
    max_fee: u128,
    tip: u128,
}

/// The right to send the wallet's next transactions.
pub(crate) struct Turn<'a> {
    wallet: &'a Inner,
    pending: MutexGuard<'a, Option<Bid>>,
}

impl Wallet {
    /// Connects to the node at `rpc`, and waits up to 30 seconds for each transaction to be mined.
    pub async fn connect(rpc: Url, signer: &Signer) -> Result<Self, Error> {
        Self::with_mining_timeout(rpc, signer, MINING_TIMEOUT).await
    }

    /// Connects, and gives up on a transaction with [`Error::Unknown`] after `mining_timeout`.
    pub async fn with_mining_timeout(
        rpc: Url,
        signer: &Signer,
        mining_timeout: Duration,
    ) -> Result<Self, Error> {
        let http = reqwest::Client::builder()
            .timeout(RPC_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        let node = RootProvider::new(RpcClient::new_http_with_client(http, rpc));
        let key = PrivateKeySigner::from_bytes(&signer.secret().into())
            .expect("a signer holds a valid key");
        let chain_id = node.get_chain_id().await?;
        Ok(Self(Arc::new(Inner { node, key, chain_id, mining_timeout, pending: Mutex::default() })))
    }

    /// The key's account.
    pub fn address(&self) -> Address {
        self.0.key.address()
    }

    /// The chain's EIP-155 id.
    pub fn chain_id(&self) -> u64 {
        self.0.chain_id
    }

    /// The Unix time of the latest block.
    pub async fn now(&self) -> Result<u64, Error> {
        let block = self.0.node.get_block_by_number(BlockNumberOrTag::Latest).await?;
        Ok(block
            .ok_or_else(|| Error::Unavailable("it has no latest block".into()))?
            .header
            .timestamp)
    }

    /// Calls a view of `contract` at the latest block.
    pub async fn read<C: SolCall>(&self, contract: Address, call: C) -> Result<C::Return, Error> {
        let request = TransactionRequest::default().to(contract).input(call.abi_encode().into());
        let output = self.0.node.call(request).latest().await?;
        C::abi_decode_returns_validate(&output).map_err(|_| Error::WrongContract(contract))
    }

    /// Calls `contract` in a transaction, and waits until it is mined.
    pub async fn send(&self, contract: Address, call: impl SolCall) -> Result<(), Error> {
        self.turn().await?.send(contract, call).await
    }

    /// Creates a contract from its bytecode and constructor arguments.
    pub async fn deploy(&self, code: Bytes) -> Result<Address, Error> {
        let receipt = self.turn().await?.transact(TxKind::Create, code).await?;
        receipt.contract_address.ok_or(Error::Unknown(receipt.transaction_hash))
    }

    pub(crate) async fn turn(&self) -> Result<Turn<'_>, Error> {
        let pending = timeout(QUEUE_TIMEOUT, self.0.pending.lock())
            .await
            .map_err(|_| Error::Unavailable("earlier transactions are still waiting".into()))?;
        Ok(Turn { wallet: &self.0, pending })
    }
}

impl fmt::Debug for Wallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Wallet").field(&self.address()).finish()
    }
}

impl Turn<'_> {
    pub(crate) async fn send(
        &mut self,
        contract: Address,
        call: impl SolCall,
    ) -> Result<(), Error> {
        self.transact(contract.into(), call.abi_encode().into()).await.map(drop)
    }

    /// Gets a transaction to the node. A command shares its key with a running proxy or buyer, so
    /// if that has just taken the nonce, the next one is tried.
    async fn submit(&mut self, to: TxKind, input: &Bytes) -> Result<TxEnvelope, Error> {
        let (wallet, mut tries) = (self.wallet, 1);
        loop {
            let (gas, bid) = tokio::try_join!(wallet.simulate(to, input), wallet.bid())?;
            let bid = self.pending.map_or(bid, |earlier| bid.replacing(earlier));
            let transaction = wallet.sign(to, input.clone(), gas.saturating_add(GAS_HEADROOM), bid);

            // Noted before sending, since the caller may drop this future at any moment.
            let earlier = self.pending.replace(bid);
            let Err(refusal) = wallet.broadcast(&transaction).await else { return Ok(transaction) };
            *self.pending = earlier;
            // No retry while an earlier transaction of ours is pending: it may have taken the nonce
            // and made the same call.
            if earlier.is_some() || tries == NONCE_TRIES || !wallet.is_overtaken(&transaction).await
            {
                return Err(refusal);
            }
            tries += 1;
        }
    }

    async fn transact(&mut self, to: TxKind, input: Bytes) -> Result<TransactionReceipt, Error> {
        let wallet = self.wallet;
        let transaction = self.submit(to, &input).await?;
        let mined = timeout(wallet.mining_timeout, wallet.mined(&transaction)).await;
        let receipt = mined.ok().flatten().ok_or(Error::Unknown(*transaction.tx_hash()))?;
        *self.pending = None;
        tracing::debug!(hash = %receipt.transaction_hash, gas = receipt.gas_used, "transaction mined");

        if receipt.status() {
            return Ok(receipt);
        }
        // Another transaction got in first. A receipt gives no reason, but a second simulation does.
        match wallet.simulate(to, &input).await {
            Err(reverted @ Error::Reverted(_)) => Err(reverted),
            _ => Err(Revert::Other(Bytes::new()).into()),
        }
    }
}

impl Inner {
    /// The gas that the call needs, or the reason that it reverts.
    async fn simulate(&self, to: TxKind, input: &Bytes) -> Result<u64, Error> {
        let from = Some(self.key.address());
        let request = TransactionRequest {
            from,
            to: Some(to),
            input: input.clone().into(),
            ..Default::default()
        };
        Ok(self.node.estimate_gas(request).latest().await?)
    }

    async fn bid(&self) -> Result<Bid, Error> {
        let (nonce, price, tip) = tokio::try_join!(
            self.next_nonce(),
            async { Ok(self.node.get_gas_price().await?) },
            async { Ok(self.node.get_max_priority_fee_per_gas().await?) },
        )?;
        Ok(Bid { nonce, max_fee: price.saturating_mul(2).max(tip), tip })
    }

    /// Counts only mined transactions, so that a lost one is replaced and never waited for.
    async fn next_nonce(&self) -> Result<u64, Error> {
        Ok(self.node.get_transaction_count(self.key.address()).latest().await?)
    }

    fn sign(&self, to: TxKind, input: Bytes, gas_limit: u64, bid: Bid) -> TxEnvelope {
        let mut transaction = TxEip1559 {
            chain_id: self.chain_id,
            nonce: bid.nonce,
            gas_limit,
            max_fee_per_gas: bid.max_fee,
            max_priority_fee_per_gas: bid.tip,
            to,
            input,
            ..Default::default()
        };
        let signature =
            self.key.sign_transaction_sync(&mut transaction).expect("a local key signs any digest");
        transaction.into_signed(signature).into()
    }

    /// Fails only if the node refuses the transaction and does not have it. Without an answer it may have arrived.
    async fn broadcast(&self, transaction: &TxEnvelope) -> Result<(), Error> {
        match self.node.send_raw_transaction(&transaction.encoded_2718()).await {
            Err(refusal) if refusal.is_error_resp() && self.lacks(*transaction.tx_hash()).await => {
                Err(refusal.into())
            }
            _ => Ok(()),
        }
    }

    /// Whether its nonce is spent, and a node that knows that still lacks it.
    async fn is_overtaken(&self, transaction: &TxEnvelope) -> bool {
        self.next_nonce().await.is_ok_and(|next| next > transaction.nonce())
            && self.lacks(*transaction.tx_hash()).await
    }

    async fn lacks(&self, hash: B256) -> bool {
        matches!(self.node.get_transaction_by_hash(hash).await, Ok(None))
    }

    /// Polls for the receipt through any outage, and sends the same bytes again in case the node dropped them.
    /// `None` if the nonce has been used and no receipt appears: most likely the key sent something else from elsewhere.
    async fn mined(&self, transaction: &TxEnvelope) -> Option<TransactionReceipt> {
        let mut pause = FIRST_POLL;
        let mut sent = Instant::now();
        let mut nonce_used = false;
        loop {
            let receipt = self.node.get_transaction_receipt(*transaction.tx_hash()).await;
            if let Ok(Some(receipt)) = receipt {
                return Some(receipt);
            }
            if sent.elapsed() >= REBROADCAST {
                if nonce_used && receipt.is_ok() {
                    return None;
                }
                nonce_used = self.next_nonce().await.is_ok_and(|next| next > transaction.nonce());
                // A refusal of the resent copy is ignored, since the first may still be mined.
                let _ = self.node.send_raw_transaction(&transaction.encoded_2718()).await;
                sent = Instant::now();
            }
            sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 3 / 2);
        }
    }
}

impl Bid {
    /// A node replaces a waiting transaction only for a tenth more in both fees.
    fn replacing(self, earlier: Self) -> Self {
        if earlier.nonce != self.nonce {
            return self;
        }
        // The limit keeps a long outage, with a retry every minute, from compounding into a ruinous fee.
        let limit = self.max_fee.saturating_mul(4);
        let raise = |old: u128| old.saturating_add(old / 8 + 1).min(limit);
        Self {
            max_fee: self.max_fee.max(raise(earlier.max_fee)),
            tip: self.tip.max(raise(earlier.tip)),
            ..self
        }
    }
}
