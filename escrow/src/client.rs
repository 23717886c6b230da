//! The escrow's views and actions. `contracts/src/IEscrow.sol` has the rules of each.

use alloy::{
    primitives::U256,
    sol_types::{SolCall, SolConstructor},
};
use earnest_signed::{
    Address, B256, Domain, Offer, Order, Receipt, Release, Ruling, Signature, Signed, Signer, Terms,
};
use url::Url;

use crate::{
    Bond, DealState, Error, Params, Wallet,
    abi::{Escrow as abi, Token, to_abi},
};

/// A deployed escrow, acted on by one key. Clones are cheap and share that key's queue of transactions.
///
/// Money is in millionths of a dollar. Payouts become credit, which each party takes with [`Self::withdraw`].
#[derive(Clone, Debug)]
pub struct Escrow {
    wallet: Wallet,
    domain: Domain,
    token: Address,
    params: Params,
}

impl Escrow {
    /// Connects to the escrow at `contract`, and reads what it fixed at deployment.
    pub async fn connect(rpc: Url, contract: Address, signer: &Signer) -> Result<Self, Error> {
        Self::at(Wallet::connect(rpc, signer).await?, contract).await
    }

    /// Like [`Self::connect`], with an existing wallet.
    pub async fn at(wallet: Wallet, contract: Address) -> Result<Self, Error> {
        let read = tokio::try_join!(
            wallet.read(contract, abi::tokenCall),
            wallet.read(contract, abi::paramsCall)
        );
        let (token, params) = read.map_err(|error| match error {
            Error::Reverted(_) => Error::WrongContract(contract),
            other => other,
        })?;
        Ok(Self {
            domain: Domain { chain_id: wallet.chain_id(), contract },
            wallet: wallet.paying_fees_in(token),
            token,
            params: params.into(),
        })
    }

    /// Deploys a new escrow for the six-decimal `token`. The deployer gets no power over it.
    pub async fn deploy(wallet: Wallet, token: Address, params: Params) -> Result<Self, Error> {
        let wallet = wallet.paying_fees_in(token);
        let arguments = abi::constructorCall { dollar: token, chosen: params.into() }.abi_encode();
        let contract = wallet.deploy([&abi::BYTECODE[..], &arguments].concat().into()).await?;
        Ok(Self { domain: Domain { chain_id: wallet.chain_id(), contract }, wallet, token, params })
    }

    /// The chain and contract that signatures are bound to.
    pub fn domain(&self) -> Domain {
        self.domain
    }

    /// The beacon and the delays.
    pub fn params(&self) -> Params {
        self.params
    }

    /// The one token that the escrow holds.
    pub fn token(&self) -> Address {
        self.token
    }

    /// The key that acts, which on Tempo pays its fees in the escrow's token.
    pub fn wallet(&self) -> &Wallet {
        &self.wallet
    }

    /// The account that acts.
    pub fn account(&self) -> Address {
        self.wallet.address()
    }

    /// The chain's Unix time, by which windows and deadlines pass.
    pub async fn now(&self) -> Result<u64, Error> {
        self.wallet.now().await
    }

    /// The deal whose terms have the digest `id`.
    pub async fn deal(&self, id: B256) -> Result<DealState, Error> {
        DealState::decode(self.read(abi::dealCall { id }).await?)
            .ok_or(Error::WrongContract(self.domain.contract))
    }

    /// A seller's bond.
    pub async fn bond_of(&self, seller: Address) -> Result<Bond, Error> {
        Ok(self.read(abi::bondOfCall { seller }).await?.into())
    }

    /// What `account` can withdraw.
    pub async fn credit(&self, account: Address) -> Result<u64, Error> {
        Ok(self.read(abi::creditCall { account }).await?.saturating_to())
    }

    /// What [`Self::claim`] paid for the receipt with this digest, or zero.
    pub async fn claimed(&self, receipt: B256) -> Result<u64, Error> {
        self.read(abi::claimedCall { receipt }).await
    }

    /// How much of the token `account` holds outside the escrow, up to `u64::MAX`.
    pub async fn token_balance(&self, account: Address) -> Result<u64, Error> {
        Ok(self.wallet.read(self.token, Token::balanceOfCall { account }).await?.saturating_to())
    }

    /// As the buyer, opens a deal and pays its deposit and premium. Sending the transaction is the buyer's consent.
    pub async fn open(&self, terms: &Terms, seller_signature: Signature) -> Result<(), Error> {
        let call = abi::openCall { terms: to_abi(terms), sellerSignature: seller_signature.into() };
        self.pay(U256::from(terms.deposit) + U256::from(terms.premium), call).await
    }

    /// As the buyer, adds `amount` to an open deal's deposit.
    pub async fn top_up(&self, terms: &Terms, amount: u64) -> Result<(), Error> {
        self.pay(U256::from(amount), abi::topUpCall { terms: to_abi(terms), amount }).await
    }

    /// Credits the seller up to the release's total.
    pub async fn redeem(&self, terms: &Terms, release: &Signed<Release>) -> Result<(), Error> {
        let total = release.message.total;
        self.send(abi::redeemCall {
            terms: to_abi(terms),
            total,
            buyerSignature: release.signature.into(),
        })
        .await
    }

    /// As the seller, proves the running total that the buyer acknowledged in `order`.
    pub async fn acknowledge(&self, terms: &Terms, order: &Signed<Order>) -> Result<(), Error> {
        let (order, signature) = (to_abi(&order.message), order.signature.into());
        self.send(abi::acknowledgeCall { terms: to_abi(terms), order, buyerSignature: signature })
            .await
    }

    /// Files a fault (verdict 2 or 3) or, as the seller, a total owed (verdict 4).
    pub async fn submit_ruling(&self, terms: &Terms, ruling: &Signed<Ruling>) -> Result<(), Error> {
        let (ruling, signature) = (to_abi(&ruling.message), ruling.signature.into());
        self.send(abi::submitRulingCall {
            terms: to_abi(terms),
            ruling,
            notarySignature: signature,
        })
        .await
    }

    /// Settles at once, on both sides' signatures of a `Close` for `total`.
    pub async fn close(
        &self,
        terms: &Terms,
        total: u64,
        buyer: Signature,
        seller: Signature,
    ) -> Result<(), Error> {
        let terms = to_abi(terms);
        self.send(abi::closeCall {
            terms,
            total,
            buyerSignature: buyer.into(),
            sellerSignature: seller.into(),
        })
        .await
    }

    /// Starts the dispute window, as either party or, after expiry, as anyone.
    pub async fn request_close(&self, terms: &Terms) -> Result<(), Error> {
        self.send(abi::requestCloseCall { terms: to_abi(terms) }).await
    }

    /// Settles a deal whose window is over.
    pub async fn settle(&self, terms: &Terms) -> Result<(), Error> {
        self.send(abi::settleCall { terms: to_abi(terms) }).await
    }

    /// Credits a stock-rail order's buyer from the seller's bond, for a receipt that was ruled bad.
    pub async fn claim(
        &self,
        offer: &Signed<Offer>,
        order: &Order,
        receipt: &Signed<Receipt>,
        ruling: &Signed<Ruling>,
    ) -> Result<(), Error> {
        let ruled = abi::RuledReceipt {
            order: to_abi(order),
            receipt: to_abi(&receipt.message),
            sellerSignature: receipt.signature.into(),
            ruling: to_abi(&ruling.message),
            notarySignature: ruling.signature.into(),
        };
        self.send(abi::claimCall {
            offer: to_abi(&offer.message),
            offerSignature: offer.signature.into(),
            ruled,
        })
        .await
    }

    /// Takes out all of the account's credit. With none, the contract refuses with `NothingToPay`.
    pub async fn withdraw(&self) -> Result<(), Error> {
        self.send(abi::withdrawCall).await
    }

    /// Like [`withdraw`](Self::withdraw), where having no credit is no error.
    pub async fn withdraw_any(&self) -> Result<(), Error> {
        match self.withdraw().await {
            Err(Error::Reverted(crate::Revert::NothingToPay)) => Ok(()),
            withdrawn => withdrawn,
        }
    }

    /// Adds `amount` to the account's bond.
    pub async fn bond(&self, amount: u64) -> Result<(), Error> {
        self.pay(U256::from(amount), abi::bondCall { amount }).await
    }

    /// Sets how much of the account's bond is leaving, and restarts the delay. Zero cancels.
    pub async fn request_unbond(&self, amount: u64) -> Result<(), Error> {
        self.send(abi::requestUnbondCall { amount }).await
    }

    /// Takes out what is leaving the account's bond, once the delay is over.
    pub async fn unbond(&self) -> Result<(), Error> {
        self.send(abi::unbondCall).await
    }

    /// Sends `amount` of the token from the account to another.
    pub async fn transfer(&self, to: Address, amount: u64) -> Result<(), Error> {
        self.wallet.send(self.token, Token::transferCall { to, amount: U256::from(amount) }).await
    }

    async fn read<C: SolCall>(&self, call: C) -> Result<C::Return, Error> {
        self.wallet.read(self.domain.contract, call).await
    }

    async fn send(&self, call: impl SolCall) -> Result<(), Error> {
        self.wallet.send(self.domain.contract, call).await
    }

    /// Approves `amount` and makes the call in one turn, so that no other task spends the approval between them.
    async fn pay(&self, amount: U256, call: impl SolCall) -> Result<(), Error> {
        let (owner, spender) = (self.account(), self.domain.contract);
        let mut turn = self.wallet.turn().await?;
        if self.wallet.read(self.token, Token::allowanceCall { owner, spender }).await? < amount {
            turn.send(self.token, Token::approveCall { spender, amount }).await?;
        }
        turn.send(spender, call).await
    }
}
