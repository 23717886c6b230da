//! Why an action on the chain failed, sorted by what the caller can conclude.

use alloy::{
    primitives::Bytes,
    sol_types::SolError,
    transports::{RpcError, TransportError, TransportErrorKind},
};
use earnest_signed::{Address, B256};

use crate::abi::{Escrow, Token};

/// A failed read or action. No message holds the RPC's URL, which often contains a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The contract refused. The action did not happen, and will not until the state changes.
    #[error("the contract refused: {0}")]
    Reverted(#[from] Revert),
    /// The node did not answer, or would not take the transaction. The action did not happen.
    #[error("the chain's RPC failed: {0}")]
    Unavailable(String),
    /// The transaction with this hash was sent and not seen mined. The action may have happened, or happen later.
    #[error("the outcome of transaction {0} is unknown")]
    Unknown(B256),
    /// The address answers unlike the contract that it should hold.
    #[error("{0} is not the expected contract on this chain")]
    WrongContract(Address),
}

impl From<TransportError> for Error {
    fn from(error: TransportError) -> Self {
        match error {
            RpcError::ErrorResp(answer) if answer.message.contains("revert") => {
                Revert::decode(answer.as_revert_data().unwrap_or_default()).into()
            }
            RpcError::Transport(TransportErrorKind::Custom(cause)) => {
                // The outer error quotes the URL, and the innermost names the cause.
                let causes = std::iter::successors(cause.source(), |cause| cause.source());
                Self::Unavailable(
                    causes.last().map_or_else(|| "the request failed".into(), ToString::to_string),
                )
            }
            // These two would quote the whole answer, and an error page may quote the URL.
            RpcError::Transport(ref kind) if let Some(http) = kind.as_http_error() => {
                Self::Unavailable(format!("HTTP status {}", http.status))
            }
            RpcError::DeserError { .. } => Self::Unavailable("its answer is malformed".into()),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

macro_rules! reverts {
    ($($name:ident: $message:literal,)*) => {
        /// The reason that the escrow or its token gave for refusing.
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
        pub enum Revert {
            $(#[doc = concat!("Refused because ", $message, ".")] #[error($message)] $name,)*
            /// The sender holds too little of the token.
            #[error("the account holds too little of the token")]
            InsufficientBalance,
            /// Any other revert data, such as a token's refusal of a blocked account.
            #[error("revert data {0}")]
            Other(Bytes),
        }

        impl Revert {
            fn decode(data: Bytes) -> Self {
                match data.first_chunk() {
                    $(Some(&Escrow::$name::SELECTOR) => Self::$name,)*
                    Some(&Token::ERC20InsufficientBalance::SELECTOR | &Token::InsufficientBalance::SELECTOR) => {
                        Self::InsufficientBalance
                    }
                    _ => Self::Other(data),
                }
            }
        }
    };
}

reverts! {
    BadParams: "the token needs six decimals, no delay may be zero, and unbonding must outlast the window",
    BadSignature: "a signature is malformed or by the wrong party",
    UnknownNotary: "the ruling is signed by none of the agreed notaries",
    NotBuyer: "only the buyer may do this",
    NotSeller: "only the seller may do this",
    NotParty: "only the buyer or the seller may close a deal before it expires",
    DealExists: "the deal has already been opened",
    DealNotOpen: "the deal is already closing",
    DealNotClosing: "nobody has asked to close the deal",
    DealNotLive: "the deal is unopened or settled",
    DealFaulted: "a fault already stands",
    TooLateToOpen: "the time to open the deal has passed",
    DealExpired: "the deal has expired",
    BadAudit: "the audit's parameters are out of range",
    WrongBeacon: "the audit names another beacon",
    RoundTooSoon: "the beacon round is too soon",
    PremiumTooLow: "the premium is below alpha times the tranche cap and penalty",
    BondTooLow: "too little of the seller's bond is free",
    WrongDeal: "the message is for another deal",
    WrongVerdict: "the ruling's verdict does not allow this",
    NothingNew: "the contract already has this total or a higher one",
    BelowRedeemed: "the total is below what has been redeemed",
    AboveDeposit: "the total is above the deposit",
    WindowOpen: "the dispute window is not over",
    WindowOver: "the dispute window is over",
    WrongOffer: "the order names another offer",
    ReceiptMismatch: "the receipt answers another order",
    RulingMismatch: "the ruling is about another receipt",
    AlreadyClaimed: "the receipt has already been claimed",
    NothingToPay: "there is nothing to pay",
    StillBonded: "the unbonding delay is not over",
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_the_escrows_errors_has_a_name() {
        let unnamed: Vec<_> = Escrow::EscrowErrors::SELECTORS
            .iter()
            .filter(|&selector| matches!(Revert::decode(selector.into()), Revert::Other(_)))
            .collect();
        // The only unnamed error is the token's failure, as OpenZeppelin reports it.
        assert_eq!(unnamed, [&Escrow::SafeERC20FailedOperation::SELECTOR]);
    }
}
