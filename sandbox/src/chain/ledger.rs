//! The chain's state, and the execution of calls and transactions on it.

use std::{collections::HashMap, io, path::Path};

use alloy::{
    consensus::{self, Transaction as _, TxEnvelope, transaction::SignerRecoverable},
    eips::Decodable2718,
    primitives::{Address, B256, Bytes, TxKind, U256},
    rpc::types::{Block, Header, Transaction, TransactionReceipt, TransactionRequest},
};
use earnest_service::unix_time;
use revm::{
    Context, DatabaseCommit, ExecuteEvm, MainBuilder, MainContext,
    context::{
        TxEnv,
        result::{ExecutionResult, ResultAndState},
    },
    database::InMemoryDB,
    primitives::eip7825::TX_GAS_LIMIT_CAP,
};

use super::{
    CHAIN_ID,
    journal::{Entry, Journal},
};

/// Why a call or a transaction was not carried out.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("execution reverted")]
    Reverted(Bytes),
    #[error("invalid transaction: {0}")]
    Invalid(String),
    #[error("cannot write the journal: {0}")]
    Journal(#[from] io::Error),
}

/// A transaction in its block.
pub(super) struct Mined {
    pub(super) transaction: Transaction,
    pub(super) receipt: TransactionReceipt,
}

pub(super) struct Ledger {
    journal: Journal,
    state: InMemoryDB,
    mined: HashMap<B256, Mined>,
    /// The last block's time.
    time: u64,
}

impl Ledger {
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        let (journal, entries) = Journal::open(folder)?;
        let mut ledger =
            Self { journal, state: InMemoryDB::default(), mined: HashMap::new(), time: 0 };
        for entry in entries {
            ledger.mine(&entry, |_| Ok(())).map_err(|refusal| {
                io::Error::new(
                    io::ErrorKind::InvalidData,
                    format!("the chain's journal does not replay: {refusal}"),
                )
            })?;
        }
        Ok(ledger)
    }

    /// Mines a signed transaction, and returns its hash once it is on disk.
    pub(super) fn submit(&mut self, raw: Bytes) -> Result<B256, Refusal> {
        let entry = Entry { time: self.now(), raw };
        self.mine(&entry, |journal| journal.append(&entry))
    }

    /// Runs a call at the present time without keeping its effects. Returns its output and the gas that suffices.
    pub(super) fn call(&self, request: TransactionRequest) -> Result<(Bytes, u64), Refusal> {
        let caller = request.from.unwrap_or_default();
        let transaction = TxEnv {
            caller,
            nonce: self.nonce(caller),
            kind: request.to.unwrap_or(TxKind::Create),
            value: request.value.unwrap_or_default(),
            data: request.input.into_input().unwrap_or_default(),
            gas_limit: TX_GAS_LIMIT_CAP,
            chain_id: Some(CHAIN_ID),
            ..Default::default()
        };
        match self.execute(transaction, self.now())?.result {
            ExecutionResult::Success { output, gas, .. } => {
                // Each nested call holds back a 64th of its gas, so a little more must be offered than is spent.
                Ok((output.into_data(), gas.total_gas_spent().max(gas.floor_gas()) * 9 / 8))
            }
            ExecutionResult::Revert { output, .. } => Err(Refusal::Reverted(output)),
            ExecutionResult::Halt { reason, .. } => Err(invalid(reason)),
        }
    }

    pub(super) fn nonce(&self, account: Address) -> u64 {
        self.state.cache.accounts.get(&account).map_or(0, |account| account.info.nonce)
    }

    pub(super) fn mined(&self, hash: B256) -> Option<&Mined> {
        self.mined.get(&hash)
    }

    /// The last block's number with the present time.
    pub(super) fn head(&self) -> Block {
        let header = consensus::Header {
            number: self.height(),
            timestamp: self.now(),
            ..Default::default()
        };
        Block::empty(Header::new(header))
    }

    fn mine(
        &mut self,
        entry: &Entry,
        record: impl FnOnce(&mut Journal) -> io::Result<()>,
    ) -> Result<B256, Refusal> {
        let signed = TxEnvelope::decode_2718_exact(&entry.raw).map_err(invalid)?;
        if !signed.is_eip1559() {
            return Err(invalid("only EIP-1559 transactions are accepted"));
        }
        let signed = signed.try_into_recovered().map_err(invalid)?;
        let transaction = TxEnv {
            caller: signed.signer(),
            nonce: signed.nonce(),
            kind: signed.kind(),
            value: signed.value(),
            data: signed.input().clone(),
            gas_limit: signed.gas_limit(),
            chain_id: signed.chain_id(),
            ..Default::default()
        };
        let ResultAndState { result, state } = self.execute(transaction, entry.time)?;

        record(&mut self.journal)?;
        self.state.commit(state);
        self.time = entry.time;
        let hash = *signed.tx_hash();
        self.mined.insert(hash, Mined::new(signed, &result, self.height() + 1));
        Ok(hash)
    }

    fn execute(&self, transaction: TxEnv, time: u64) -> Result<ResultAndState, Refusal> {
        Context::mainnet()
            .with_ref_db(&self.state)
            .modify_cfg_chained(|config| config.chain_id = CHAIN_ID)
            .modify_block_chained(|block| {
                block.number = U256::from(self.height() + 1);
                block.timestamp = U256::from(time);
            })
            .build_mainnet()
            .transact(transaction)
            .map_err(invalid)
    }

    fn height(&self) -> u64 {
        self.mined.len() as u64
    }

    /// The wall clock, except that it never runs behind a block.
    fn now(&self) -> u64 {
        unix_time().max(self.time)
    }
}

impl Mined {
    /// The receipt leaves out the logs, which no client reads.
    fn new(
        signed: consensus::transaction::Recovered<TxEnvelope>,
        result: &ExecutionResult,
        block: u64,
    ) -> Self {
        let gas_used = result.tx_gas_used();
        let outcome = consensus::Receipt {
            status: result.is_success().into(),
            cumulative_gas_used: gas_used,
            logs: Vec::new(),
        };
        let receipt = TransactionReceipt {
            inner: consensus::ReceiptEnvelope::Eip1559(consensus::ReceiptWithBloom::new(
                outcome,
                Default::default(),
            )),
            transaction_hash: *signed.tx_hash(),
            transaction_index: Some(0),
            block_hash: None,
            block_number: Some(block),
            gas_used,
            effective_gas_price: 0,
            blob_gas_used: None,
            blob_gas_price: None,
            from: signed.signer(),
            to: signed.to(),
            contract_address: result.created_address(),
        };
        let transaction = Transaction {
            inner: signed,
            block_hash: None,
            block_number: Some(block),
            block_timestamp: None,
            transaction_index: Some(0),
            effective_gas_price: Some(0),
        };
        Self { transaction, receipt }
    }
}

fn invalid(reason: impl ToString) -> Refusal {
    Refusal::Invalid(reason.to_string())
}
