//! The `session` intent, version 2: vouchers against a deposit in Tempo's channel precompile.
//!
//! A voucher has to cover a call's worst case. Only attested prices count as spent, and only what is
//! spent is captured when the channel closes.

use alloy::{primitives::Bytes, sol_types::SolCall};
use axum::response::{IntoResponse, Response};
use earnest_escrow::method::{Code, Refusal};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{B256, digest};
use mpp::{
    PaymentCredential,
    client::channel_ops::precompile_descriptor_from_wire,
    protocol::methods::tempo::{
        SessionReceipt, compute_precompile_channel_id,
        precompile_voucher::verify_precompile_voucher_signature, session::ChannelDescriptor,
    },
};
use serde::Deserialize;
use tempo_alloy::{
    contracts::precompiles::{
        ITIP20ChannelReserve::{self as reserve, ChannelState},
        TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE,
    },
    primitives::AASigned,
};

use super::{Rails, answer, challenge::Issued};
use crate::{
    books::{Channel, ChannelStage, Rail, Standing, Voucher, channel_closed},
    error::{malformed, unavailable},
    tempo::{self, MINING_WAIT, POLL, Transaction},
};

/// The parts of a credential that are read. The channel's id follows from its descriptor.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    action: Action,
    descriptor: ChannelDescriptor,
    #[serde(default)]
    transaction: String,
    #[serde(default)]
    cumulative_amount: String,
    #[serde(default)]
    signature: Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Action {
    Open,
    Voucher,
    TopUp,
    Close,
}

/// A credential for a channel that pays this seller, in its token, and that nobody else can close.
struct Session<'a> {
    rails: &'a Rails,
    id: B256,
    channel: reserve::ChannelDescriptor,
    challenge_id: &'a str,
    payload: Payload,
}

impl Rails {
    pub(super) async fn session(
        &self,
        credential: &PaymentCredential,
        challenge: &Issued,
        call: &Call,
        quote: &Result<Quote, Refusal>,
    ) -> Result<Response, Refusal> {
        let session = Session::read(self, credential)?;
        match session.payload.action {
            Action::Open | Action::Voucher => session.buy(challenge, call, &quote.clone()?).await,
            Action::TopUp => session.top_up(challenge).await,
            Action::Close => session.close(challenge).await,
        }
    }
}

impl<'a> Session<'a> {
    fn read(rails: &'a Rails, credential: &'a PaymentCredential) -> Result<Self, Refusal> {
        let payload: Payload = credential.payload_as().map_err(malformed)?;
        let channel = precompile_descriptor_from_wire(&payload.descriptor).map_err(malformed)?;
        let chain = &rails.chain;
        if (channel.payee, channel.token) != (chain.seller(), chain.token)
            || !channel.operator.is_zero()
        {
            return Err(Code::VerificationFailed
                .because("the channel's payee, token or operator is not the challenge's"));
        }
        let id = compute_precompile_channel_id(
            channel.payer,
            channel.payee,
            channel.operator,
            channel.token,
            channel.salt,
            channel.authorizedSigner,
            channel.expiringNonceHash,
            chain.id,
        );
        Ok(Self { rails, id, channel, challenge_id: &credential.challenge.id, payload })
    }

    async fn buy(
        &self,
        challenge: &Issued,
        call: &Call,
        quote: &Quote,
    ) -> Result<Response, Refusal> {
        let (rails, voucher) = (self.rails, self.voucher()?);
        let (amount, request) = (voucher.amount, call.digest());
        let id = digest::of_fields(
            "earnest/session/1",
            [&self.id[..], self.challenge_id.as_bytes(), &amount.to_be_bytes(), &request[..]],
        );
        let known = rails.books.payment(id).await.map_err(unavailable)?;
        if !matches!(known, Some((_, Standing::Running | Standing::Sold))) {
            challenge.check_live()?;
            if challenge.amount < quote.worst_case {
                return Err(
                    Code::PaymentInsufficient.because("the challenge is for a cheaper call")
                );
            }
            rails.sales.check_stored(self.channel.payer, quote).await?;
            if self.payload.action == Action::Open {
                self.open().await?;
            }
            self.check_deposit(amount).await?;
        }

        let rail = Rail::Session { channel: self.id, voucher };
        let payment = rails.payment(id, self.channel.payer, quote.worst_case, rail);
        let response = rails.sell(&payment, call, quote).await?;
        self.acknowledge(response, amount, None).await
    }

    async fn open(&self) -> Result<(), Refusal> {
        let books = &self.rails.books;
        let (signed, _) = self.transaction::<reserve::openCall>()?;
        if signed.expiring_nonce_hash(self.channel.payer) != self.channel.expiringNonceHash {
            return Err(Code::VerificationFailed.because("the transaction opens another channel"));
        }
        let new = books.channel(self.id).await.map_err(unavailable)?.is_none();
        let opened = self.send(&signed, new).await;
        // One that may yet open is noted too, so that its deposit goes back if the payer never returns.
        if opened.as_ref().err().is_none_or(|refusal| refusal.code == Code::Pending) {
            books.note_channel(self.id, &self.payload.descriptor).await.map_err(unavailable)?;
        }
        opened.map(drop)
    }

    async fn top_up(&self, challenge: &Issued) -> Result<Response, Refusal> {
        challenge.check_live()?;
        let (signed, top_up) = self.transaction::<reserve::topUpCall>()?;
        if top_up.descriptor != self.channel {
            return Err(Code::VerificationFailed.because("the transaction funds another channel"));
        }
        self.check_deposit(0).await?;
        let hash = self.send(&signed, true).await?;
        self.acknowledge(().into_response(), 0, Some(hash)).await
    }

    async fn close(&self, challenge: &Issued) -> Result<Response, Refusal> {
        challenge.check_live()?;
        let voucher = self.voucher()?;
        voucher.covers(self.account().await?.spent)?;
        let state = self.state().await?;
        let closed = async {
            loop {
                match self.rails.settler.close_channel(self.id, &state).await {
                    Ok(Some(hash)) => return Ok(hash),
                    Err(_) if state.deposit.is_zero() => return Err(channel_closed()),
                    Ok(None) | Err(_) => tokio::time::sleep(POLL).await,
                }
            }
        };
        let hash =
            tokio::time::timeout(MINING_WAIT, closed).await.map_err(|_| tempo::pending())??;
        self.acknowledge(().into_response(), voucher.amount, Some(hash)).await
    }

    /// Reads the chain for every call, so that none is served after a request to close.
    async fn check_deposit(&self, voucher: u64) -> Result<(), Refusal> {
        let (account, state) = tokio::try_join!(self.account(), self.state())?;
        if account.state != ChannelStage::Open
            || state.deposit.is_zero()
            || state.closeRequestedAt != 0
        {
            return Err(channel_closed());
        }
        // The books hold amounts as signed integers.
        if voucher > state.deposit.saturating_to::<i64>().unsigned_abs() {
            return Err(
                Code::AmountExceedsDeposit.because("the voucher is for more than the deposit")
            );
        }
        Ok(())
    }

    fn voucher(&self) -> Result<Voucher, Refusal> {
        let amount: u64 = self.payload.cumulative_amount.parse().map_err(malformed)?;
        let (signature, delegate) = (self.payload.signature.clone(), self.channel.authorizedSigner);
        let signer = if delegate.is_zero() { self.channel.payer } else { delegate };
        let chain = self.rails.chain.id;
        let signed = verify_precompile_voucher_signature(
            &signature,
            signer,
            self.id,
            amount.into(),
            RESERVE,
            chain,
        );
        if !signed.unwrap_or(false) {
            return Err(Code::InvalidSignature.because("the voucher is not signed by the payer"));
        }
        Ok(Voucher { amount, signature })
    }

    /// The payer's transaction, which must end in this call to the precompile.
    fn transaction<C: SolCall>(&self) -> Result<(AASigned, C), Refusal> {
        let signed = tempo::decode(&self.payload.transaction)?;
        let last = signed.tx().calls.last().filter(|call| call.to.to() == Some(&RESERVE));
        let call = last.and_then(|call| C::abi_decode(&call.input).ok());
        Ok((
            signed,
            call.ok_or_else(|| malformed("the transaction does not do what its action says"))?,
        ))
    }

    async fn send(&self, signed: &AASigned, new: bool) -> Result<B256, Refusal> {
        let transaction = Transaction::of(signed);
        self.rails.chain.settle(transaction.watch, Some(&transaction), new).await?;
        Ok(transaction.watch.hash)
    }

    async fn account(&self) -> Result<Channel, Refusal> {
        let unknown = || Code::ChannelNotFound.because("the seller does not know the channel");
        self.rails.books.channel(self.id).await.map_err(unavailable)?.ok_or_else(unknown)
    }

    async fn state(&self) -> Result<ChannelState, Refusal> {
        let read = reserve::getChannelStateCall { channelId: self.id };
        self.rails.chain.read(RESERVE, read).await.map_err(unavailable)
    }

    /// A stream's own price is not known when it begins, so its `spent` is for the calls before it.
    async fn acknowledge(
        &self,
        mut response: Response,
        voucher: u64,
        transaction: Option<B256>,
    ) -> Result<Response, Refusal> {
        let spent = self.account().await?.spent;
        // Not the highest voucher: mppx forgets one whose call failed, and throws if it is told of it.
        let accepted = voucher.max(spent).to_string();
        let (now, id) = (mpp::expires::seconds(0), self.id.to_string());
        let mut receipt =
            SessionReceipt::new(now, self.challenge_id, id, accepted, spent.to_string());
        receipt.tx_hash = transaction.map(|hash| hash.to_string());
        answer::acknowledge(&mut response, &receipt.to_base_receipt());
        Ok(response)
    }
}
