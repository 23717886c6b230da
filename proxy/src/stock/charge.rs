//! The `charge` intent: one transfer buys one call.
//!
//! A transfer is in the books before it is sent. From then on it is served once or refunded once,
//! whatever becomes of the request that brought it.

use axum::response::Response;
use earnest_escrow::method::{Code, Refusal};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{B256, digest};
use mpp::{ChargeMethod, ErrorCode, PaymentCredential, Receipt};

use super::{METHOD, Rails, challenge::Issued};
use crate::{
    books::{Rail, Standing, StockPayment},
    error::{malformed, unavailable},
    tempo::{self, Transaction, Watch},
};

impl Rails {
    pub(super) async fn charge(
        &self,
        credential: &PaymentCredential,
        challenge: &Issued,
        call: &Call,
        quote: &Result<Quote, Refusal>,
    ) -> Result<Response, Refusal> {
        if challenge.call != Some(call.digest()) {
            return Err(Code::VerificationFailed.because("the challenge is for another request"));
        }
        // The payer either hands over a transaction to send, or names one that it has sent.
        let payload = credential.charge_payload().map_err(malformed)?;
        let unsent = payload.signed_tx().map(tempo::decode).transpose()?;
        let unsent = unsent.as_ref().map(Transaction::of);
        let transfer = match &unsent {
            Some(transaction) => transaction.watch,
            // It is noted only once it is mined, so no node's silence can mean that it has lapsed.
            None => {
                Watch { hash: payload.data().parse().map_err(malformed)?, lapses: u32::MAX.into() }
            }
        };
        let id = digest::of_fields("earnest/charge/1", [transfer.hash]);
        let spelling =
            digest::of_fields("earnest/credential/1", [&*credential.challenge.id, payload.data()]);

        let mut new = false;
        if self.books.payment(id).await.map_err(unavailable)?.is_none() {
            let rail = Rail::Charge { transfer, credential: spelling };
            let payment = self.validate(id, rail, credential, challenge).await?;
            new = self.book_charge(&payment, challenge, quote, unsent.is_none()).await?;
        }
        let (payment, standing) = match self.books.payment(id).await.map_err(unavailable)? {
            Some((payment, standing)) if payment.is_charge_by(spelling) => (payment, standing),
            _ => return Err(Code::InvalidChallenge.because("the transaction is spent")),
        };
        if let (Standing::Pending, &Rail::Charge { transfer, .. }) = (standing, &payment.rail) {
            priced(challenge, quote)?;
            self.chain.settle(transfer, unsent.as_ref(), new).await?;
        }

        let mut response = self.sell(&payment, call, &quote.clone()?).await?;
        super::answer::acknowledge(
            &mut response,
            &Receipt::success(METHOD, transfer.hash.to_string()),
        );
        Ok(response)
    }

    /// Checks that the transfer pays this challenge, and finds who makes it.
    async fn validate(
        &self,
        id: B256,
        rail: Rail,
        credential: &PaymentCredential,
        challenge: &Issued,
    ) -> Result<StockPayment, Refusal> {
        let request = credential.challenge.request.decode().map_err(malformed)?;
        let valid = self.charges.validate(credential, &request).await;
        let valid = valid.map_err(|error| match error.code {
            // A network error's message would quote the node's URL.
            Some(ErrorCode::NetworkError | ErrorCode::NotFound) => tempo::pending(),
            _ => Code::VerificationFailed.because(error.message),
        })?;
        let payer = valid.payer.and_then(|payer| payer.parse().ok());
        let payer = payer.ok_or_else(|| malformed("the transfer has no single payer"))?;
        Ok(self.payment(id, payer, challenge.amount, rail))
    }

    /// Puts a payment in the books if its call can be served, or if it has been `sent` regardless.
    /// False if a copy got there first.
    async fn book_charge(
        &self,
        payment: &StockPayment,
        challenge: &Issued,
        quote: &Result<Quote, Refusal>,
        sent: bool,
    ) -> Result<bool, Refusal> {
        let servable = async {
            challenge.check_live()?;
            self.sales.check_stored(payment.payer, priced(challenge, quote)?).await
        };
        match servable.await {
            Ok(()) => {
                self.books.note_charge(payment, Some(challenge.expires)).await.map_err(unavailable)
            }
            Err(Refusal { code, detail, .. }) if sent => {
                if self.books.note_charge(payment, None).await.map_err(unavailable)? {
                    return Err(code.because(format!("{detail}, so the payment is refunded")));
                }
                Ok(false)
            }
            Err(refusal) => Err(refusal),
        }
    }
}

impl StockPayment {
    fn is_charge_by(&self, spelling: B256) -> bool {
        matches!(self.rail, Rail::Charge { credential, .. } if credential == spelling)
    }
}

/// The quote, if it is still what the challenge asked.
fn priced<'a>(challenge: &Issued, quote: &'a Result<Quote, Refusal>) -> Result<&'a Quote, Refusal> {
    let quote = quote.as_ref().map_err(Clone::clone)?;
    if !quote.is_flat() || quote.worst_case != challenge.amount {
        return Err(Code::InvalidChallenge.because("the price has changed"));
    }
    Ok(quote)
}
