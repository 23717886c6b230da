use std::sync::LazyLock;

use earnest_evidence::audit::InvalidAudit;
use earnest_leg::SealSigner;
use earnest_signed::{Address, B256, Domain, Release, Signed, Signer};

use super::*;

const DOMAIN: Domain = Domain { chain_id: 1, contract: Address::ZERO };
const MIDNIGHT: u64 = 20_000 * 24 * 60 * 60;
const NOW: u64 = MIDNIGHT - 1_000;

static SELLER: LazyLock<Signer> = LazyLock::new(|| Signer::from_secret([1; 32]).unwrap());
static BUYER: LazyLock<Signer> = LazyLock::new(|| Signer::from_secret([2; 32]).unwrap());
static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| manifest(true));

type Change<T> = fn(&mut T);

fn manifest(tells_date: bool) -> Manifest {
    let (seal_key, ruling_key) = (SealSigner::new(&[3; 32]).key(), Address::ZERO);
    let text = format!(
        r#"verifier = 2
roots = ""
notaries = [{{ address = "notary.test:1", seal_key = "{seal_key}", ruling_key = "{ruling_key}" }}]
upstreams.api = {{ url = "https://api.test", tells_date = {tells_date} }}
models.small = {{ flat = "0.01", max_input_tokens = 1000, max_output_tokens = 1000 }}
routes = [{{ path = "/tool", price = "0.01", forward = "api" }}]
limits = {{ request_bytes = 16, penalty = "1", tranche = "2", deal_seconds = 3600 }}"#
    );
    Manifest::sign(text, &DOMAIN, &SELLER).unwrap()
}

/// Unaudited terms, at every limit of the manifest and of the clock.
fn widest_terms() -> Terms {
    Terms {
        buyer: BUYER.address(),
        seller: SELLER.address(),
        notaries: vec![Address::ZERO],
        manifest: MANIFEST.digest(),
        deposit: 1_000_000,
        penalty: 1_000_000,
        trancheCap: 2_000_000,
        openBy: NOW + 60 + 15 * 60,
        expiry: NOW + 60 + 3_600,
        ..Terms::default()
    }
}

fn audited_terms() -> Terms {
    let rates = Audit { p0: 900_000, p1: 500_000, invAlpha: 100, invBeta: 100, ..Audit::default() };
    let audit = Audit { poolSize: 100, round: 1, ..rates };
    Terms { model: "small".into(), audit, expiry: MIDNIGHT - 1, ..widest_terms() }
}

fn changed<T>(mut value: T, change: impl FnOnce(&mut T)) -> T {
    change(&mut value);
    value
}

#[test]
fn terms_at_every_limit_pass() {
    for passing in
        [widest_terms(), Terms { model: "small".into(), ..widest_terms() }, audited_terms()]
    {
        assert_eq!(terms(&MANIFEST, &passing, NOW), Ok(()));
    }
    let dateless = manifest(false);
    let overnight = Terms { manifest: dateless.digest(), expiry: MIDNIGHT, ..audited_terms() };
    assert_eq!(terms(&dateless, &overnight, NOW), Ok(()));
}

#[test]
fn terms_past_any_limit_are_refused_for_it() {
    let cases: &[(Change<Terms>, &str)] = &[
        (|it| it.seller = it.buyer, "name this seller"),
        (|it| it.manifest = B256::ZERO, "name the current manifest"),
        (|it| it.notaries.clear(), "list exactly the manifest's notaries"),
        (|it| it.notaries.push(it.buyer), "list exactly the manifest's notaries"),
        (|it| it.model = "large".into(), "name a model on sale"),
        (|it| it.audit = audited_terms().audit, "name a model on sale"),
        (|it| it.trancheCap += 1, "keep within the manifest's tranche limit"),
        (|it| it.penalty += 1, "keep within the manifest's penalty limit"),
        (|it| it.deposit -= 1, "have a deposit at least as large as the penalty"),
        (|it| it.openBy += 1, "open within 15 minutes"),
        (|it| it.expiry += 1, "keep within the manifest's deal length"),
        (
            |it| *it = Terms { expiry: MIDNIGHT, ..audited_terms() },
            "end before the upstream's date changes",
        ),
    ];
    for (change, rule) in cases {
        let refusal = Code::BadRequest.because(format!("the terms must {rule}"));
        assert_eq!(terms(&MANIFEST, &changed(widest_terms(), change), NOW), Err(refusal));
    }
    let roundless = changed(audited_terms(), |it| it.audit.round = 0);
    assert_eq!(
        terms(&MANIFEST, &roundless, NOW),
        Err(Code::BadRequest.because(InvalidAudit::Round))
    );
}

#[test]
fn the_free_bond_must_cover_the_penalty() {
    assert_eq!(penalty(&widest_terms(), 1_000_000), Ok(()));
    let detail = "the seller has $0.999999 of its bond free, which is below the penalty";
    assert_eq!(penalty(&widest_terms(), 999_999), Err(Code::BadRequest.because(detail)));
}

#[test]
fn an_agreement_needs_both_signatures() {
    let unsigned = Err(Code::VerificationFailed.because("the terms are not signed by both sides"));
    for (buyer, seller, answer) in
        [(&BUYER, &SELLER, &Ok(())), (&BUYER, &BUYER, &unsigned), (&SELLER, &SELLER, &unsigned)]
    {
        let signed = SignedTerms {
            terms: widest_terms(),
            buyer_signature: buyer.sign(&DOMAIN, widest_terms()).signature,
            seller_signature: seller.sign(&DOMAIN, widest_terms()).signature,
        };
        assert_eq!(&agreement(&MANIFEST, &signed), answer);
    }
}

#[test]
fn a_new_deal_must_be_open_and_unused() {
    let unseen = Err(Code::Unavailable.because("the seller does not see the deal on chain yet"));
    let used = Err(Code::DealClosed.because("the deal is closing or already used"));
    for (phase, redeemed, answer) in [
        (Phase::Unopened, 0, &unseen),
        (Phase::Open, 0, &Ok(())),
        (Phase::Open, 1, &used),
        (Phase::Closing, 0, &used),
        (Phase::Settled, 0, &used),
    ] {
        assert_eq!(&new_deal(&DealState { phase, redeemed, ..DealState::default() }), answer);
    }
}

#[test]
fn a_payment_must_belong_to_its_deal() {
    fn release(signer: &Signer, deal: B256) -> Option<Signed<Release>> {
        Some(signer.sign(&DOMAIN, Release { deal, total: 1 }))
    }
    let order = Order { buyer: BUYER.address(), manifest: MANIFEST.digest(), ..Order::default() };
    let paid = Payment { order: BUYER.sign(&DOMAIN, order), release: release(&BUYER, B256::ZERO) };
    assert_eq!(payment(&MANIFEST, &widest_terms(), &paid), Ok(()));

    let withdrawn =
        Code::DealClosed.because("the deal is for a manifest that is no longer on sale");
    assert_eq!(payment(&manifest(false), &widest_terms(), &paid), Err(withdrawn));

    let foreign_order = "the order's buyer or manifest is not the deal's";
    let foreign_release = "the release is not the buyer's for this deal";
    let cases: &[(Change<Payment>, &str)] = &[
        (|it| it.order.message.buyer = SELLER.address(), foreign_order),
        (|it| it.order.message.manifest = B256::ZERO, foreign_order),
        (|it| it.release = release(&SELLER, B256::ZERO), foreign_release),
        (|it| it.release = release(&BUYER, B256::repeat_byte(1)), foreign_release),
    ];
    for (change, detail) in cases {
        let vetted = payment(&MANIFEST, &widest_terms(), &changed(paid.clone(), change));
        assert_eq!(vetted, Err(Code::VerificationFailed.because(detail)));
    }
}

#[test]
fn an_order_must_pay_for_its_call_within_the_terms() {
    let vet = |terms: &Terms, request: &Call, change: Change<Order>| {
        let (number, deadline) = (i64::MAX.unsigned_abs(), terms.expiry);
        let order = Order { number, deadline, request: request.digest(), ..Order::default() };
        let order = Order { maxPrice: 10_000, settledThrough: number - 1, ..order };
        call(&MANIFEST, terms, &changed(order, change), request).map(|quote| quote.worst_case)
    };
    let (terms, tool) = (widest_terms(), Call::post("/tool", "{}"));
    assert_eq!(vet(&terms, &tool, |_| {}), Ok(10_000));

    let overreaching = "the order outlasts its deal, or acknowledges itself";
    let cases: &[(Change<Order>, Code, &str)] = &[
        (
            |it| it.request = B256::ZERO,
            Code::VerificationFailed,
            "the order is for another request",
        ),
        (
            |it| it.maxPrice -= 1,
            Code::PaymentInsufficient,
            "the order's maximum is below the worst case, $0.01",
        ),
        (|it| it.deadline += 1, Code::BadRequest, overreaching),
        (|it| it.settledThrough += 1, Code::BadRequest, overreaching),
        (|it| it.number += 1, Code::BadRequest, "the order's number is too large"),
    ];
    for &(change, code, detail) in cases {
        assert_eq!(vet(&terms, &tool, change), Err(code.because(detail)));
    }

    let no_route = Unserved::Route("POST".into(), "/other".into());
    for (terms, request, refusal) in [
        (&terms, Call::post("/other", "{}"), Code::BadRequest.because(no_route)),
        (
            &terms,
            Call::post("/tool", " ".repeat(17)),
            Code::TooLarge.because(Unserved::TooLarge(16)),
        ),
        (&audited_terms(), tool, Code::BadRequest.because(r#"the deal is for the model "small""#)),
    ] {
        assert_eq!(vet(terms, &request, |_| {}), Err(refusal));
    }
}
