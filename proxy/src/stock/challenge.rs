//! Issues the stock challenges and recognises them later, with no state: an id is an HMAC.

use std::sync::Arc;

use axum::http::request::Parts;
use base64::{Engine, prelude::BASE64_STANDARD};
use earnest_escrow::method::{Code, Issuer, Refusal};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{
    B256,
    digest::{self, sha256},
};
use mpp::{Base64UrlJson, ChallengeEcho, PaymentChallenge, PaymentCredential, accept_payment};
use serde::Deserialize;
use serde_json::{Value, json};
use tempo_alloy::contracts::precompiles::TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE;

use super::METHOD;
use crate::{config::StockConfig, error::malformed, tempo::Tempo};

pub(super) const CHARGE: &str = "charge";
pub(super) const SESSION: &str = "session";

/// The deposit that is suggested for a channel, in calls like the one that opens it.
const SUGGESTED_CALLS: u64 = 20;

/// What the seller asks for on the stock rails, and the secret that marks a challenge as its own.
pub(super) struct Challenges {
    pub(super) config: StockConfig,
    pub(super) secret: String,
    pub(super) realm: String,
    pub(super) chain: Arc<Tempo>,
}

/// A challenge that this seller issued, though perhaps long ago.
pub(super) struct Issued {
    pub(super) amount: u64,
    /// The digest of the one call that it is for.
    pub(super) call: Option<B256>,
    pub(super) expires: u64,
    /// What its intent calls a challenge that has expired.
    expired: Code,
}

#[derive(Deserialize)]
struct Opaque {
    call: Option<B256>,
}

impl Challenges {
    /// The ways to pay for a call, as the client's `Accept-Payment` orders them.
    pub(super) fn offers(
        &self,
        head: &Parts,
        call: &Call,
        quote: Option<&Quote>,
        refused: Option<&PaymentCredential>,
        issuer: &Issuer,
    ) -> Vec<PaymentChallenge> {
        let charge = quote.and_then(|quote| self.charge_for(call, quote));
        // A top-up or a close has no body to price, so its challenge is renewed as it was.
        let renewed = || Some(self.recognise(&refused?.challenge).ok()?.amount);
        let amount = quote.map(|quote| quote.worst_case).or_else(renewed);
        let session = amount.and_then(|amount| self.session_for(amount));
        let offers: Vec<_> =
            [charge, session, Some(issuer.challenge())].into_iter().flatten().collect();

        let accepted = head.headers.get("accept-payment").and_then(|value| value.to_str().ok());
        let accepted = accepted.and_then(|value| accept_payment::parse(value).ok());
        let ranked = accept_payment::rank(&offers, &accepted.unwrap_or_default());
        if ranked.is_empty() { offers } else { ranked.into_iter().cloned().collect() }
    }

    /// The secret in the link to a payment's receipt.
    pub(super) fn receipt_link(&self, payment: B256) -> B256 {
        digest::of_fields("earnest/stock-link/1", [self.secret.as_bytes(), &payment[..]])
    }

    pub(super) fn recognise(&self, echo: &ChallengeEcho) -> Result<Issued, Refusal> {
        let (unknown, expired) = match echo.intent.as_str() {
            SESSION => (Code::ChallengeNotFound, Code::ChallengeNotFound),
            _ => (Code::InvalidChallenge, Code::PaymentExpired),
        };
        let mut claimed = PaymentChallenge::new(
            &echo.id,
            &echo.realm,
            echo.method.clone(),
            echo.intent.clone(),
            echo.request.clone(),
        );
        (claimed.expires, claimed.digest) = (echo.expires.clone(), echo.digest.clone());
        claimed.opaque.clone_from(&echo.opaque);
        if !claimed.verify(&self.secret) {
            return Err(unknown.because("the challenge is not this seller's"));
        }

        let request = echo.request.decode_value().map_err(malformed)?;
        // The seller's key, and so this secret, may have been used on another chain or token.
        if request["currency"] != json!(self.chain.token)
            || request["methodDetails"]["chainId"] != self.chain.id
        {
            return Err(unknown.because("the challenge is for another token"));
        }
        let amount = request["amount"].as_str().unwrap_or("").parse().map_err(malformed)?;
        let Opaque { call } =
            claimed.opaque.clone().unwrap_or_default().decode().map_err(malformed)?;
        let expires = claimed.expires_at().map_or(0, |time| time.unix_timestamp().unsigned_abs());
        Ok(Issued { amount, call, expires, expired })
    }

    /// A transfer is made before its call runs, so only a flat price can be charged.
    fn charge_for(&self, call: &Call, quote: &Quote) -> Option<PaymentChallenge> {
        if !self.config.charge || !quote.is_flat() {
            return None;
        }
        let mut request = self.request(quote.worst_case)?;
        // Whether a payer may name a stored thing has to be known before its transfer is sent.
        if quote.ask.as_ref().is_some_and(|ask| !ask.stored.is_empty()) {
            request["methodDetails"]["supportedModes"] = json!(["pull"]);
        }
        let digest = format!("sha-256=:{}:", BASE64_STANDARD.encode(sha256(&call.body)));
        self.issue(CHARGE, &request, Some(&digest), json!({"call": call.digest()}))
    }

    /// It binds no request, since clients send top-ups and closes under the last call's challenge.
    fn session_for(&self, amount: u64) -> Option<PaymentChallenge> {
        let mut request = self.request(amount).filter(|_| self.config.session)?;
        request["unitType"] = "request".into();
        request["suggestedDeposit"] = amount.saturating_mul(SUGGESTED_CALLS).to_string().into();
        request["methodDetails"]["escrowContract"] = json!(RESERVE);
        request["methodDetails"]["sessionProtocol"] = "v2".into();
        self.issue(SESSION, &request, None, json!({}))
    }

    /// `None` for a free call, which would give the seller's upstream to anyone with a key.
    fn request(&self, amount: u64) -> Option<Value> {
        (amount > 0).then(|| {
            json!({
                "amount": amount.to_string(),
                "currency": self.chain.token,
                "recipient": self.chain.seller(),
                "methodDetails": {"chainId": self.chain.id},
            })
        })
    }

    fn issue(
        &self,
        intent: &str,
        request: &Value,
        digest: Option<&str>,
        mut opaque: Value,
    ) -> Option<PaymentChallenge> {
        // The nonce gives two identical calls a challenge each, and so a transaction each.
        opaque["nonce"] = format!("{:x}", rand::random::<u128>()).into();
        Some(PaymentChallenge::with_secret_key_full(
            &self.secret,
            &self.realm,
            METHOD,
            intent,
            Base64UrlJson::from_value(request).ok()?,
            Some(&mpp::expires::seconds(self.config.challenge_seconds.into())),
            digest,
            None,
            Some(Base64UrlJson::from_value(&opaque).ok()?),
            None,
        ))
    }
}

impl Issued {
    pub(super) fn check_live(&self) -> Result<(), Refusal> {
        if self.expires <= earnest_service::unix_time() {
            return Err(self.expired.because("the challenge has expired"));
        }
        Ok(())
    }
}
