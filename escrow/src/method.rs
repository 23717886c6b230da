//! `earnest`, our MPP payment method: the credential is an order against an escrowed deal.
//!
//! The seller's 402 names the escrow and its manifest. The buyer then agrees a deal through the
//! endpoints in [`paths`], and answers that same challenge with a new order for every request.

use earnest_harness::Manifest;
use earnest_signed::{Address, B256, Domain, Order, Release, Signed};
use mpp::{Base64UrlJson, MppError, PaymentChallenge, PaymentCredential, PaymentErrorDetails};
use serde::{Deserialize, Serialize};

/// The method's name in a challenge.
pub const METHOD: &str = "earnest";

/// The method's one intent.
pub const INTENT: &str = "order";

/// The longest `Authorization` header that is decoded. Ours is about 2 KB.
pub const MAX_CREDENTIAL_BYTES: usize = 8 << 10;

/// The most names in one message to [`paths::WANTED`].
pub const MAX_WANTED_NAMES: usize = 32;

const CHALLENGE_MINUTES: u64 = 60;

/// Where MPP keeps its problem types for sessions.
const SESSION_TYPES: &str = "session/";

/// The seller's endpoints besides its routes.
pub mod paths {
    /// GET: the signed manifest.
    pub const MANIFEST: &str = "/earnest/manifest";
    /// POST terms: the seller's signature over them.
    pub const TERMS: &str = "/earnest/terms";
    /// POST terms with both signatures, once the deal is open on chain and after each top-up.
    pub const DEALS: &str = "/earnest/deals";
    /// POST a signed release that no order has carried.
    pub const RELEASES: &str = "/earnest/releases";
    /// POST a signed inquiry: the order's delivery, which for an order not yet sold voids it.
    pub const INQUIRIES: &str = "/earnest/inquiries";
    /// POST a signed close: the seller's signature over it.
    pub const CLOSES: &str = "/earnest/closes";
    /// POST a list of names: request features that the buyer wants, and the manifest refuses.
    pub const WANTED: &str = "/earnest/wanted";
}

/// The `request` of a challenge: whom to pay, where, and for what.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Demand {
    /// The chain.
    pub chain_id: u64,
    /// The escrow contract.
    pub escrow: Address,
    /// The seller.
    pub recipient: Address,
    /// The digest of the manifest at [`paths::MANIFEST`], which has the prices.
    pub manifest: B256,
}

impl Demand {
    /// What the seller of `manifest` asks for.
    pub fn of(manifest: &Manifest) -> Self {
        let Domain { chain_id, contract } = *manifest.domain();
        Self {
            chain_id,
            escrow: contract,
            recipient: manifest.seller(),
            manifest: manifest.digest(),
        }
    }
}

/// The `payload` of a credential.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Payment {
    /// The order for this request.
    pub order: Signed<Order>,
    /// The buyer's latest release, if the seller may not have it yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Signed<Release>>,
}

/// Issues challenges and recognises them later, with no state: a challenge's id is its HMAC.
pub struct Issuer {
    secret: String,
    realm: String,
    demand: Base64UrlJson,
}

impl Issuer {
    /// An issuer for `manifest`. Replicas must share the `secret`.
    pub fn new(secret: B256, realm: String, manifest: &Manifest) -> Result<Self, MppError> {
        let demand = Demand::of(manifest);
        Ok(Self { secret: secret.to_string(), realm, demand: Base64UrlJson::from_typed(&demand)? })
    }

    /// A fresh challenge.
    pub fn challenge(&self) -> PaymentChallenge {
        let (secret, demand, expires) =
            (&self.secret, self.demand.clone(), mpp::expires::minutes(CHALLENGE_MINUTES));
        PaymentChallenge::with_secret_key_full(
            secret,
            &self.realm,
            METHOD,
            INTENT,
            demand,
            Some(&expires),
            None,
            None,
            None,
            None,
        )
    }

    /// The payment in an `Authorization` header, if it answers a live challenge of ours.
    pub fn accept(&self, authorization: &str) -> Result<Payment, Refusal> {
        if authorization.len() > MAX_CREDENTIAL_BYTES {
            return Err(Code::MalformedCredential.because("the credential is too long"));
        }
        let malformed = |error| Code::MalformedCredential.because(error);
        let credential = PaymentCredential::from_header(authorization).map_err(malformed)?;
        let echo = &credential.challenge;
        let mut claimed =
            PaymentChallenge::new(&echo.id, &self.realm, METHOD, INTENT, self.demand.clone());
        claimed.expires.clone_from(&echo.expires);
        if !claimed.verify(&self.secret) {
            return Err(Code::InvalidChallenge
                .because("the challenge is not one of this seller's current ones"));
        }
        if claimed.is_expired() {
            return Err(Code::PaymentExpired.because("the challenge has expired"));
        }
        credential.payload_as().map_err(malformed)
    }
}

/// Our challenge among a 402's `WWW-Authenticate` headers.
pub fn find_challenge<'a>(
    headers: impl IntoIterator<Item = &'a str>,
) -> Option<(PaymentChallenge, Demand)> {
    // A credential repeats its challenge, so a longer one is of no use.
    let headers = headers.into_iter().filter(|header| header.len() <= MAX_CREDENTIAL_BYTES);
    let mut challenges = PaymentChallenge::from_headers(headers).into_iter().flatten();
    let ours = challenges
        .find(|offer| offer.method.as_str() == METHOD && offer.intent.as_str() == INTENT)?;
    let demand = ours.request.decode().ok()?;
    Some((ours, demand))
}

/// The `Authorization` header that answers `challenge`.
pub fn authorization(challenge: &PaymentChallenge, payment: &Payment) -> Result<String, MppError> {
    mpp::format_authorization(&PaymentCredential::new(challenge.to_echo(), payment))
}

/// A seller's refusal. The request that gets one has not run, and costs nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    /// What kind.
    pub code: Code,
    /// Why, in words.
    pub detail: String,
    /// How much a session's voucher falls short by.
    pub required_top_up: Option<u64>,
}

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $status:literal $kind:literal,)*) => {
        /// The kinds of refusal.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($(#[$doc])* $name,)* }

        impl Code {
            const ALL: &[Self] = &[$(Self::$name,)*];

            /// The HTTP status.
            pub fn status(self) -> u16 {
                match self { $(Self::$name => $status,)* }
            }

            /// The problem's type, below the base that its issuer gives it.
            fn path(self) -> &'static str {
                match self { $(Self::$name => $kind,)* }
            }
        }
    };
}

codes! {
    /// There is no credential.
    PaymentRequired = 402 "payment-required",
    /// The credential does not parse.
    MalformedCredential = 402 "malformed-credential",
    /// The credential answers a challenge that is not the seller's, or is for an older manifest.
    InvalidChallenge = 402 "invalid-challenge",
    /// The challenge or the order is past its time.
    PaymentExpired = 402 "payment-expired",
    /// A signature or digest is wrong.
    VerificationFailed = 402 "verification-failed",
    /// The order's maximum is too low, or the deal has no room for it.
    PaymentInsufficient = 402 "payment-insufficient",
    /// The seller does not know the deal, or takes no more orders on it.
    DealClosed = 410 "deal-closed",
    /// The order's number or nonce is spent, or the two sides' books differ.
    Conflict = 409 "conflict",
    /// The order is still running.
    Running = 425 "running",
    /// The seller does not serve this request, or take these terms.
    BadRequest = 400 "bad-request",
    /// There is no such route.
    NotFound = 404 "not-found",
    /// The body is over the seller's limit.
    TooLarge = 413 "too-large",
    /// The body is compressed.
    UnsupportedEncoding = 415 "unsupported-encoding",
    /// The caller is asking too often.
    RateLimited = 429 "rate-limited",
    /// A stock payment's transaction may yet be mined, so its credential is still good.
    Pending = 503 "settlement-pending",
    /// The seller cannot reach its books or its chain.
    Unavailable = 503 "unavailable",
    /// A session's challenge is not the seller's, or has expired.
    ChallengeNotFound = 402 "session/challenge-not-found",
    /// A voucher is not signed by its channel's signer.
    InvalidSignature = 402 "session/invalid-signature",
    /// A voucher does not cover what its channel has spent, and the call.
    InsufficientBalance = 402 "session/insufficient-balance",
    /// A voucher is for more than its channel holds.
    AmountExceedsDeposit = 402 "session/amount-exceeds-deposit",
    /// The seller does not know the channel.
    ChannelNotFound = 410 "session/channel-not-found",
    /// The channel is closing or closed.
    ChannelFinalized = 410 "session/channel-finalized",
}

impl Code {
    /// A refusal of this kind.
    pub fn because(self, detail: impl ToString) -> Refusal {
        Refusal { code: self, detail: detail.to_string(), required_top_up: None }
    }

    /// The last part of the problem's type.
    pub fn name(self) -> &'static str {
        self.path().trim_start_matches(SESSION_TYPES)
    }
}

impl Refusal {
    /// As RFC 9457 problem details. The 402s and a session's refusals are MPP's own types.
    pub fn to_problem(&self) -> PaymentErrorDetails {
        let (name, status) = (self.code.name(), self.code.status());
        let problem = match self.code.path() {
            path if status == 402 || path.starts_with(SESSION_TYPES) => {
                PaymentErrorDetails::core(path)
            }
            path => PaymentErrorDetails::new(format!("urn:earnest:problem/{path}")),
        };
        problem.with_title(name.replace('-', " ")).with_status(status).with_detail(&self.detail)
    }

    /// Reads what [`Self::to_problem`] wrote.
    pub fn from_problem(body: &[u8]) -> Option<Self> {
        let problem: PaymentErrorDetails = serde_json::from_slice(body).ok()?;
        let (_, name) = problem.problem_type.rsplit_once('/')?;
        Code::ALL.iter().find(|code| code.name() == name).map(|code| code.because(problem.detail))
    }
}
