//! The notary as a judge. What it finds is tested with `earnest-evidence`; this is how it is asked.

use earnest_evidence::dispute::{Bundle, Claim, Refusal, SignedTerms};
use earnest_harness::{Manifest, manifest};
use earnest_notary::{
    Config, NotaryKey,
    client::{RulingError, check_health, request_ruling},
};
use earnest_signed::{Address, Domain, Order, Signer, Terms};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{Notary, assert_fails, config, listen, pki::Pki};

const DOMAIN: Domain = Domain { chain_id: 1, contract: Address::repeat_byte(1) };

async fn notary(edit: impl FnOnce(&mut Config)) -> Notary {
    let mut config = config(listen().await.1);
    edit(&mut config);
    Notary::start(config, NotaryKey::generate()).await
}

/// A seller's claim to the 700 that its buyer acknowledged, under terms that name these notaries.
fn claim(notaries: &[&Notary]) -> (Manifest, Bundle) {
    let (buyer, seller) = (Signer::generate(), Signer::generate());
    let mut text = format!("verifier = 2\nroots = '''{}'''\n", Pki::ecdsa().root_pem);
    for Notary { link, key, .. } in notaries {
        let (address, seal_key, ruling_key) = (&link.address, link.key, key.address());
        text += &format!(
            "[[notaries]]\naddress = '{address}'\nseal_key = '{seal_key}'\nruling_key = '{ruling_key}'\n"
        );
    }
    text += "[upstreams.api]\nurl = 'https://api.test'\n[[routes]]\npath = '/'\nprice = '0.01'\nforward = 'api'\n";
    let manifest = Manifest::sign(text, &DOMAIN, &seller).unwrap();

    let terms = Terms {
        buyer: buyer.address(),
        seller: seller.address(),
        notaries: manifest.offer().notaries,
        manifest: manifest.digest(),
        ..Terms::default()
    };
    let order = Order {
        deal: DOMAIN.digest(&terms),
        buyer: buyer.address(),
        manifest: manifest.digest(),
        number: 2,
        settledThrough: 1,
        settledTotal: 700,
        ..Order::default()
    };
    let [buyer_signature, seller_signature] =
        [&buyer, &seller].map(|party| party.sign(&DOMAIN, terms.clone()).signature);
    let claim = Claim::Owed {
        acknowledgement: Some(buyer.sign(&DOMAIN, order).into()),
        purchases: Vec::new(),
    };
    let bundle = Bundle::new(
        &manifest,
        Some(SignedTerms { terms, buyer_signature, seller_signature }),
        claim,
    );
    (manifest, bundle)
}

async fn ask(notary: &Notary, bundle: &Bundle) -> Result<u64, RulingError> {
    let (address, seal_key) = (notary.link.address.clone(), notary.link.key);
    let listed = manifest::Notary { address, seal_key, ruling_key: notary.key.address() };
    let ruling = request_ruling(&[listed], bundle).await?;
    assert!(ruling.is_by(&DOMAIN, notary.key.address()));
    Ok(ruling.message.amount)
}

#[tokio::test]
async fn it_rules_only_where_signed_terms_name_it() {
    let (named, stranger) = (notary(|_| {}).await, notary(|_| {}).await);
    let (_, mut bundle) = claim(&[&named]);
    assert_eq!(ask(&named, &bundle).await, Ok(700));

    let refused = |refusal: Refusal| Err(RulingError::Refused(refusal.to_string()));
    assert_eq!(
        ask(&stranger, &bundle).await,
        refused(Refusal::NotaryNotNamed(stranger.key.address()))
    );
    bundle.terms.as_mut().unwrap().terms.notaries.push(stranger.key.address());
    assert_eq!(ask(&stranger, &bundle).await, refused(Refusal::NotSignedByBuyer));
}

#[tokio::test]
async fn an_outage_is_no_refusal_and_the_next_notary_is_asked() {
    let (mut down, small, up) = (
        notary(|_| {}).await,
        notary(|config| config.limits.bundle_bytes = 100).await,
        notary(|_| {}).await,
    );
    let (without_up, bundle) = claim(&[&down, &small]);
    down.shutdown.cancel();
    (&mut down.task).await.unwrap().unwrap();
    let too_long =
        RulingError::Refused("the bundle is longer than this notary's limit of 100 bytes".into());
    assert_eq!(ask(&small, &bundle).await, Err(too_long));
    assert_fails!(
        request_ruling(&without_up.document().notaries, &bundle).await,
        RulingError::Unavailable(_)
    );

    let (manifest, bundle) = claim(&[&down, &small, &up]);
    assert!(
        request_ruling(&manifest.document().notaries, &bundle)
            .await
            .unwrap()
            .is_by(&DOMAIN, up.key.address())
    );
}

#[tokio::test]
async fn a_long_bundle_is_refused_and_not_mistaken_for_an_outage() {
    let notary = notary(|config| config.limits.bundle_bytes = 100_000).await;
    let (_, mut bundle) = claim(&[&notary]);
    bundle.terms.as_mut().unwrap().terms.model = "m".repeat(8 << 20);
    assert_fails!(ask(&notary, &bundle).await, RulingError::Refused(_));
}

#[tokio::test]
async fn a_visitor_past_the_limit_is_told_to_try_again() {
    let notary = notary(|config| config.limits.visitors_per_address = 1).await;
    let (address, key) = (&notary.link.address, notary.link.key);
    let mut first = earnest_leg::link::connect(address, key, b"http/1.1").await.unwrap();
    let head = "POST /earnest/rulings HTTP/1.1\r\nhost: n\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";
    first.write_all(head.as_bytes()).await.unwrap();
    first.read_u8().await.unwrap();
    let busy = ask(&notary, &claim(&[&notary]).1).await.unwrap_err();
    assert!(matches!(busy, RulingError::Unavailable(reason) if reason.ends_with("try again")));

    first.write_all(b"{}").await.unwrap();
    let mut answer = String::new();
    first.read_to_string(&mut answer).await.unwrap();
    assert!(answer.contains("422") && answer.contains("not a bundle"), "{answer}");
    check_health(address, key).await.unwrap();
}
