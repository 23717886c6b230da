//! One key's transactions, sent one at a time.

use std::{fmt, sync::Arc, time::Duration};

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Bytes, TxKind, U256},
    providers::{Provider, RootProvider},
    rpc::{client::RpcClient, types::TransactionRequest},
    signers::local::PrivateKeySigner,
    sol_types::SolCall,
    transports::http::reqwest,
};
use earnest_signed::{Address, B256, Signer};
use serde::de::IgnoredAny;
use tempo_alloy::primitives::is_tip20_prefix;
use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, sleep, timeout},
};
use url::Url;

use crate::{
    Error, Revert,
    abi::Token,
    transaction::{Bid, Mined, Transaction, Unsigned},
};

const RPC_TIMEOUT: Duration = Duration::from_secs(10);
const MINING_TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(500);
const REBROADCAST: Duration = Duration::from_secs(1);
const NONCE_TRIES: u32 = 4;
/// Two new storage slots on Tempo: a balance that is emptied after the estimate costs that much more to refill.
const GAS_HEADROOM: u64 = 550_000;
/// Enough for the dearest action but a deployment, with its headroom.
const ACTION_GAS: u64 = 1_700_000;
/// Tempo prices gas in 10^-18 of a dollar, and its tokens count millionths.
const FEE_UNITS_PER_MILLIONTH: u64 = 1_000_000_000_000;

/// A key on a chain. Clones share one queue of transactions, so make one for each key and clone it.
#[derive(Clone)]
pub struct Wallet {
    inner: Arc<Inner>,
    fee_token: Option<Address>,
}

struct Inner {
    node: RootProvider,
    key: PrivateKeySigner,
    chain_id: u64,
    mining_timeout: Duration,
    /// The last transaction whose outcome is unknown.
    pending: Mutex<Option<Bid>>,
}

/// The right to send the wallet's next transactions.
pub(crate) struct Turn<'a> {
    wallet: &'a Inner,
    fee_token: Option<Address>,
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
        let inner = Inner { node, key, chain_id, mining_timeout, pending: Mutex::default() };
        Ok(Self { inner: inner.into(), fee_token: None })
    }

    /// Pays fees in `token`, if that is one of Tempo's. Where the account holds too little of it,
    /// or Tempo takes no fees in it, the chain chooses: pathUSD, unless the account has set another.
    pub fn paying_fees_in(self, token: Address) -> Self {
        Self { fee_token: is_tip20_prefix(token).then_some(token), ..self }
    }

    /// The token that pays fees, unless the chain's own coin does.
    pub fn fee_token(&self) -> Option<Address> {
        self.fee_token
    }

    /// Whether the account holds enough of that token or coin for any one action, at today's price.
    pub async fn can_pay_a_fee(&self) -> Result<bool, Error> {
        let cost = self.inner.bid().await?.cost(ACTION_GAS);
        match self.fee_token {
            _ if cost.is_zero() => Ok(true),
            Some(token) => self.inner.holds(token, cost).await,
            None => Ok(self.inner.node.get_balance(self.address()).await? >= cost),
        }
    }

    /// The key's account.
    pub fn address(&self) -> Address {
        self.inner.key.address()
    }

    /// The chain's EIP-155 id.
    pub fn chain_id(&self) -> u64 {
        self.inner.chain_id
    }

    /// The Unix time of the latest block.
    pub async fn now(&self) -> Result<u64, Error> {
        let block = self.inner.node.get_block_by_number(BlockNumberOrTag::Latest).await?;
        Ok(block
            .ok_or_else(|| Error::Unavailable("it has no latest block".into()))?
            .header
            .timestamp)
    }

    /// Calls a view of `contract` at the latest block.
    pub async fn read<C: SolCall>(&self, contract: Address, call: C) -> Result<C::Return, Error> {
        self.inner.read(contract, call).await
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
        let pending = timeout(QUEUE_TIMEOUT, self.inner.pending.lock())
            .await
            .map_err(|_| Error::Unavailable("earlier transactions are still waiting".into()))?;
        Ok(Turn { wallet: &self.inner, fee_token: self.fee_token, pending })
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
    async fn submit(&mut self, to: TxKind, input: &Bytes) -> Result<Transaction, Error> {
        let (wallet, mut tries) = (self.wallet, 1);
        loop {
            let (gas, bid) = tokio::try_join!(wallet.simulate(to, input), wallet.bid())?;
            let bid = self.pending.map_or(bid, |earlier| bid.replacing(earlier));
            let (chain_id, gas_limit) = (wallet.chain_id, gas.saturating_add(GAS_HEADROOM));
            let unsigned = Unsigned { chain_id, to, input: input.clone(), gas_limit, bid };
            let fee_token = match self.fee_token {
                Some(token) if wallet.holds(token, bid.cost(gas_limit)).await? => Some(token),
                _ => None,
            };

            // Noted before sending, since the caller may drop this future at any moment.
            let earlier = self.pending.replace(bid);
            let (transaction, sent) = wallet.offer(&unsigned, fee_token).await;
            let Err(refusal) = sent else { return Ok(transaction) };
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

    async fn transact(&mut self, to: TxKind, input: Bytes) -> Result<Mined, Error> {
        let wallet = self.wallet;
        let transaction = self.submit(to, &input).await?;
        let mined = timeout(wallet.mining_timeout, wallet.mined(&transaction)).await;
        let receipt = mined.ok().flatten().ok_or(Error::Unknown(transaction.hash))?;
        *self.pending = None;
        tracing::debug!(hash = %receipt.transaction_hash, gas = %receipt.gas_used, "transaction mined");

        if receipt.succeeded() {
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
    async fn read<C: SolCall>(&self, contract: Address, call: C) -> Result<C::Return, Error> {
        let request = TransactionRequest::default().to(contract).input(call.abi_encode().into());
        let output = self.node.call(request).latest().await?;
        C::abi_decode_returns_validate(&output).map_err(|_| Error::WrongContract(contract))
    }

    async fn holds(&self, token: Address, fee: U256) -> Result<bool, Error> {
        let held = self.read(token, Token::balanceOfCall { account: self.key.address() }).await?;
        Ok(held >= fee.div_ceil(U256::from(FEE_UNITS_PER_MILLIONTH)))
    }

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

    /// Tempo refuses a fee in a token that its fee exchange cannot swap, so the chain's own choice
    /// is offered next. Both have one nonce, so at most one is mined.
    async fn offer(
        &self,
        unsigned: &Unsigned,
        fee_token: Option<Address>,
    ) -> (Transaction, Result<(), Error>) {
        let transaction = unsigned.sign(&self.key, fee_token);
        let sent = self.broadcast(&transaction).await;
        if sent.is_err() && fee_token.is_some() {
            let plain = unsigned.sign(&self.key, None);
            if self.broadcast(&plain).await.is_ok() {
                return (plain, Ok(()));
            }
        }
        (transaction, sent)
    }

    /// Fails only if the node refuses the transaction and does not have it. Without an answer it may have arrived.
    async fn broadcast(&self, transaction: &Transaction) -> Result<(), Error> {
        match self.node.send_raw_transaction(&transaction.bytes).await {
            Err(refusal) if refusal.is_error_resp() && self.lacks(transaction.hash).await => {
                Err(refusal.into())
            }
            _ => Ok(()),
        }
    }

    /// Whether its nonce is spent, and a node that knows that still lacks it.
    async fn is_overtaken(&self, transaction: &Transaction) -> bool {
        self.next_nonce().await.is_ok_and(|next| next > transaction.nonce)
            && self.lacks(transaction.hash).await
    }

    async fn lacks(&self, hash: B256) -> bool {
        let found = self.node.raw_request("eth_getTransactionByHash".into(), [hash]).await;
        matches!(found, Ok(None::<IgnoredAny>))
    }

    /// Polls for the receipt through any outage, and sends the same bytes again in case the node dropped them.
    /// `None` if the nonce has been used and no receipt appears: most likely the key sent something else from elsewhere.
    async fn mined(&self, transaction: &Transaction) -> Option<Mined> {
        let mut pause = FIRST_POLL;
        let mut sent = Instant::now();
        let mut nonce_used = false;
        loop {
            let receipt =
                self.node.raw_request("eth_getTransactionReceipt".into(), [transaction.hash]).await;
            if let Ok(Some(receipt)) = receipt {
                return Some(receipt);
            }
            if sent.elapsed() >= REBROADCAST {
                if nonce_used && receipt.is_ok() {
                    return None;
                }
                nonce_used = self.next_nonce().await.is_ok_and(|next| next > transaction.nonce);
                // A refusal of the resent copy is ignored, since the first may still be mined.
                let _ = self.node.send_raw_transaction(&transaction.bytes).await;
                sent = Instant::now();
            }
            sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 3 / 2);
        }
    }
}
