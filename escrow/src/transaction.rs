//! A signed transaction: Tempo's own kind if it names the token for its fee, and otherwise EIP-1559.

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    primitives::{Bytes, TxKind, U64, U256, keccak256},
    signers::{SignerSync, local::PrivateKeySigner},
};
use earnest_signed::{Address, B256};
use serde::Deserialize;
use tempo_alloy::primitives::{TempoTransaction, transaction::Call};

/// What a transaction offers for a nonce.
#[derive(Clone, Copy)]
pub(crate) struct Bid {
    pub nonce: u64,
    pub max_fee: u128,
    pub tip: u128,
}

pub(crate) struct Unsigned {
    pub chain_id: u64,
    pub to: TxKind,
    pub input: Bytes,
    pub gas_limit: u64,
    pub bid: Bid,
}

pub(crate) struct Transaction {
    pub nonce: u64,
    pub hash: B256,
    pub bytes: Vec<u8>,
}

/// The part of a receipt that both kinds have. Alloy's own type refuses Tempo's kind.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mined {
    pub transaction_hash: B256,
    status: U64,
    pub gas_used: U64,
    pub contract_address: Option<Address>,
}

impl Unsigned {
    pub fn sign(&self, key: &PrivateKeySigner, fee_token: Option<Address>) -> Transaction {
        let &Self { chain_id, to, gas_limit, bid, .. } = self;
        let Bid { nonce, max_fee: max_fee_per_gas, tip: max_priority_fee_per_gas } = bid;
        let sign = |hash| key.sign_hash_sync(&hash).expect("a local key signs any digest");
        let bytes = if fee_token.is_some() {
            let transaction = TempoTransaction {
                chain_id,
                nonce,
                gas_limit,
                max_fee_per_gas,
                max_priority_fee_per_gas,
                fee_token,
                calls: vec![Call { to, value: U256::ZERO, input: self.input.clone() }],
                ..Default::default()
            };
            let signature = sign(transaction.signature_hash());
            transaction.into_signed(signature.into()).encoded_2718()
        } else {
            let transaction = TxEip1559 {
                chain_id,
                nonce,
                gas_limit,
                max_fee_per_gas,
                max_priority_fee_per_gas,
                to,
                input: self.input.clone(),
                ..Default::default()
            };
            let signature = sign(transaction.signature_hash());
            TxEnvelope::from(transaction.into_signed(signature)).encoded_2718()
        };
        Transaction { nonce, hash: keccak256(&bytes), bytes }
    }
}

impl Mined {
    pub fn succeeded(&self) -> bool {
        !self.status.is_zero()
    }
}

impl Bid {
    /// The most that `gas` can cost, in 10^-18 of the chain's coin, or of a dollar on Tempo.
    pub fn cost(self, gas: u64) -> U256 {
        U256::from(self.max_fee) * U256::from(gas)
    }

    /// A node replaces a waiting transaction only for a tenth more in both fees.
    pub fn replacing(self, earlier: Self) -> Self {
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
