//! A buyer driven by hand against the real proxy, which signs and sends whatever a test asks.

use std::time::UNIX_EPOCH;

use earnest_escrow::{
    Escrow,
    method::{self, Payment, Refusal, paths},
};
use earnest_evidence::{
    dispute::{Bundle, Claim, SignedTerms},
    trust::Trust,
};
use earnest_harness::{Manifest, Purchase, verify};
use earnest_llm::Call;
use earnest_notary::client::{RulingError, request_ruling};
use earnest_sandbox::{Role, model::SIMULATED};
use earnest_signed::{B256, Inquiry, Order, Release, Ruling, Signed, Signer, Terms};
use mpp::PaymentChallenge;
use reqwest::{RequestBuilder, Response};
use serde::Serialize;

use crate::support::{CHAT, Market, PRICE, request};

/// It has the sandbox's buyer's key, and none of its books.
pub struct Hand {
    pub signer: Signer,
    pub escrow: Escrow,
    pub manifest: Manifest,
    pub trust: Trust,
    http: reqwest::Client,
    proxy: String,
    challenge: PaymentChallenge,
}

/// A deal that is open on chain and known to the proxy.
pub struct HandDeal<'a> {
    hand: &'a Hand,
    pub id: B256,
    pub signed: SignedTerms,
}

pub fn ask(prompt: &str) -> Call {
    Call::post(CHAT, request(prompt, false).to_string())
}

pub fn streamed(prompt: &str) -> Call {
    Call::post(CHAT, request(prompt, true).to_string())
}

impl Hand {
    pub async fn new(market: &Market) -> Self {
        Self::at(market, market.endpoints().proxy.clone()).await
    }

    /// One that reaches the seller at the URL `proxy`.
    pub async fn at(market: &Market, proxy: String) -> Self {
        let signer = market.key_of(Role::Buyer);
        let trust: Trust = serde_json::from_str(&market.read_file("trust.json")).unwrap();
        let rpc = market.endpoints().rpc.parse().unwrap();
        let escrow = Escrow::connect(rpc, trust.domain.contract, &signer).await.unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let manifest = http.get(format!("{proxy}{}", paths::MANIFEST)).send().await.unwrap();
        let manifest = Manifest::open(manifest.json().await.unwrap(), &trust.domain).unwrap();
        let unpaid = http.post(format!("{proxy}{CHAT}")).send().await.unwrap();
        let offers = unpaid.headers().get_all("www-authenticate").iter();
        let (challenge, _) =
            method::find_challenge(offers.map(|offer| offer.to_str().unwrap())).unwrap();
        Self { signer, escrow, manifest, trust, http, proxy, challenge }
    }

    /// Terms for an unaudited deal, with room for ten calls that are not released.
    pub fn terms(&self) -> Terms {
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
        Terms {
            buyer: self.signer.address(),
            seller: self.manifest.seller(),
            notaries: self.manifest.document().ruling_keys(),
            manifest: self.manifest.digest(),
            model: SIMULATED.into(),
            deposit: 100 * PRICE,
            penalty: 50 * PRICE,
            trancheCap: 10 * PRICE,
            openBy: now + 600,
            expiry: now + 3600,
            salt: B256::new(rand::random()),
            ..Terms::default()
        }
    }

    /// Asks the seller to sign.
    pub async fn agree(&self, terms: Terms) -> Result<SignedTerms, Refusal> {
        let seller_signature = self.tell(paths::TERMS, &terms).await?.json().await.unwrap();
        let Signed { message: terms, signature } = self.signer.sign(&self.trust.domain, terms);
        Ok(SignedTerms { terms, buyer_signature: signature, seller_signature })
    }

    pub async fn open(&self, terms: Terms) -> HandDeal<'_> {
        let signed = self.agree(terms).await.unwrap();
        self.escrow.open(&signed.terms, signed.seller_signature).await.unwrap();
        self.tell(paths::DEALS, &signed).await.unwrap();
        HandDeal { hand: self, id: self.trust.domain.digest(&signed.terms), signed }
    }

    /// Sends an order, and returns its delivery unread.
    pub async fn send(&self, call: &Call, order: &Signed<Order>) -> Result<Response, Refusal> {
        let payment = Payment { order: order.clone(), release: None };
        let authorization = method::authorization(&self.challenge, &payment).unwrap();
        let request = self.post(&call.path).header("authorization", authorization);
        accepted(request.body(call.body.clone())).await
    }

    /// Sends an order that must be sold, and verifies what comes back.
    pub async fn buy(&self, call: &Call, order: &Signed<Order>) -> Purchase {
        let delivery = self.send(call, order).await.unwrap().bytes().await.unwrap();
        let purchase = Purchase::from_delivery(call.clone(), order.clone(), &delivery).unwrap();
        verify(&self.manifest, &purchase).unwrap();
        purchase
    }

    /// Asks the real notary.
    pub async fn ruling(&self, bundle: &Bundle) -> Result<Signed<Ruling>, RulingError> {
        request_ruling(&self.manifest.document().notaries, bundle).await
    }

    async fn tell(&self, path: &str, message: &impl Serialize) -> Result<Response, Refusal> {
        accepted(self.post(path).json(message)).await
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.proxy))
    }
}

impl HandDeal<'_> {
    pub fn terms(&self) -> &Terms {
        &self.signed.terms
    }

    /// An order that acknowledges nothing, and is honest until `edit` changes it.
    pub fn order(&self, number: u64, call: &Call, edit: impl FnOnce(&mut Order)) -> Signed<Order> {
        let mut order = Order {
            deal: self.id,
            buyer: self.terms().buyer,
            number,
            nonce: B256::new(rand::random()),
            manifest: self.terms().manifest,
            request: call.digest(),
            maxPrice: PRICE,
            deadline: self.terms().expiry,
            ..Order::default()
        };
        edit(&mut order);
        self.hand.signer.sign(&self.hand.trust.domain, order)
    }

    /// Buys a call, and acknowledges that the orders `through` a number were each sold.
    pub async fn buy(&self, number: u64, through: u64, prompt: &str) -> Purchase {
        let call = ask(prompt);
        let acknowledge = |order: &mut Order| {
            (order.settledThrough, order.settledTotal) = (through, through * PRICE)
        };
        self.hand.buy(&call, &self.order(number, &call, acknowledge)).await
    }

    /// Gives the seller a release.
    pub async fn release(&self, total: u64) -> Signed<Release> {
        let release =
            self.hand.signer.sign(&self.hand.trust.domain, Release { deal: self.id, total });
        self.hand.tell(paths::RELEASES, &release).await.unwrap();
        release
    }

    /// The order's delivery, which is empty if the order is now void.
    pub async fn inquire(&self, number: u64) -> Result<Vec<u8>, Refusal> {
        let inquiry =
            self.hand.signer.sign(&self.hand.trust.domain, Inquiry { deal: self.id, number });
        Ok(self.hand.tell(paths::INQUIRIES, &inquiry).await?.bytes().await.unwrap().into())
    }

    pub fn bundle(&self, claim: Claim) -> Bundle {
        Bundle::new(&self.hand.manifest, Some(self.signed.clone()), claim)
    }

    pub async fn ruling(&self, claim: Claim) -> Result<Signed<Ruling>, RulingError> {
        self.hand.ruling(&self.bundle(claim)).await
    }
}

async fn accepted(request: RequestBuilder) -> Result<Response, Refusal> {
    let response = request.send().await.unwrap();
    match response.status().is_success() {
        true => Ok(response),
        false => Err(Refusal::from_problem(&response.bytes().await.unwrap()).unwrap()),
    }
}
