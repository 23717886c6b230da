//! `vectors/signed.json`, which the Solidity tests also read, is what Rust signs and checks.
//!
//! After a change to a signed structure, run this with `EARNEST_WRITE_VECTORS=1` to rewrite the file.

use std::{env, fs};

use alloy::{primitives::U256, sol_types::SolStruct, uint};
use earnest_signed::{
    Address, Audit, B256, Close, Domain, Offer, Order, Receipt, Release, Ruling, Signature, Signer,
    Terms,
};
use serde::Serialize;
use serde_json::{Value, json};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../vectors/signed.json");
const DOMAIN: Domain = Domain { chain_id: 4217, contract: Address::repeat_byte(0xee) };
const CURVE_ORDER: U256 =
    uint!(0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141_U256);

const BUYER: u8 = 1;
const SELLER: u8 = 2;
const NOTARY: u8 = 3;

#[test]
fn the_committed_vectors_are_what_rust_produces() {
    let vectors = json!({
        "format": 1,
        "domain": DOMAIN,
        "seller": key(SELLER).address(),
        "notary": key(NOTARY).address(),
        "messages": messages(),
        "deliveries": deliveries(),
    });
    let text = format!("{vectors:#}\n");
    if env::var_os("EARNEST_WRITE_VECTORS").is_some() {
        fs::write(FILE, &text).unwrap();
    }
    assert!(fs::read_to_string(FILE).unwrap() == text, "vectors/signed.json is out of date");
}

#[test]
fn rust_accepts_exactly_the_deliveries_that_name_no_refusal() {
    for delivery in deliveries() {
        assert_eq!(delivery.is_valid(), delivery.refusal.is_empty(), "{}", delivery.name);
    }
}

/// One of each structure, with no two fields alike.
fn messages() -> Value {
    let (buyer, seller) = (key(BUYER).address(), key(SELLER).address());
    let notaries = vec![key(NOTARY).address(), Address::repeat_byte(4)];
    let offer = Offer { seller, notaries: notaries.clone(), document: word(1) };
    let audit = Audit {
        poolRoot: word(2),
        poolSize: 500,
        p0: 900_000,
        p1: 400_000,
        invAlpha: 100,
        invBeta: 200,
        beacon: word(3),
        round: 35_732_212,
    };
    let terms = Terms {
        buyer,
        seller,
        notaries,
        manifest: DOMAIN.digest(&offer),
        model: "modèle-2026-01-01".into(),
        deposit: 10_000_000_000,
        premium: 70_000,
        penalty: 5_000_000,
        trancheCap: 2_000_000,
        openBy: 1_800_000_000,
        expiry: 1_800_086_400,
        audit,
        salt: word(4),
    };
    let (deal, honest) = (DOMAIN.digest(&terms), Delivery::honest());
    let offered =
        json!({ "seller": offer.seller, "notaries": offer.notaries, "document": offer.document });
    json!({
        "offer": signed_as(SELLER, &offer, offered),
        "terms": signed(SELLER, terms),
        "order": signed(BUYER, honest.order),
        "receipt": signed(SELLER, honest.receipt),
        "release": signed(BUYER, Release { deal, total: 3_000_000 }),
        "close": signed(BUYER, Close { deal, total: 3_000_000 }),
        "ruling": signed(NOTARY, honest.ruling),
    })
}

/// An honest delivery, and each way to spoil it with the error that the Solidity library must give.
fn deliveries() -> Vec<Delivery> {
    let case = |name, refusal, spoil: fn(&mut Delivery)| {
        let mut delivery = Delivery { name, refusal, ..Delivery::honest() };
        spoil(&mut delivery);
        delivery
    };
    vec![
        Delivery::honest(),
        case("another request", "ReceiptMismatch", |it| it.order.request = word(0xff)),
        case("another payment reference", "ReceiptMismatch", |it| it.order.nonce = word(0xff)),
        case("another deal", "ReceiptMismatch", |it| it.order.deal = word(0xff)),
        case("another response, unsigned", "BadSignature", |it| it.receipt.output = word(0xff)),
        case("another response", "RulingMismatch", |it| {
            it.reissue(|receipt| receipt.output = word(0xff))
        }),
        case("other legs and usage", "RulingMismatch", |it| {
            it.reissue(|receipt| receipt.root = word(0xff))
        }),
        case("another price", "RulingMismatch", |it| it.reissue(|receipt| receipt.price += 1)),
        case("ruled bad", "WrongVerdict", |it| it.overrule(|ruling| ruling.verdict = 2)),
        case("ruled in another deal", "RulingMismatch", |it| {
            it.overrule(|ruling| ruling.deal = word(0xff))
        }),
        case("ruled at another price", "RulingMismatch", |it| {
            it.overrule(|ruling| ruling.amount += 1)
        }),
        case("ruled by the seller", "UnknownNotary", |it| {
            it.notary_signature = sign(SELLER, &it.ruling)
        }),
        case("no ruling", "BadSignature", |it| it.notary_signature = Signature::ZERO),
        case("ordered by the seller", "BadSignature", |it| {
            it.buyer_signature = sign(SELLER, &it.order)
        }),
        case("above the order's maximum", "Overpriced", |it| {
            let price = it.order.maxPrice + 1;
            it.reissue(|receipt| receipt.price = price);
            let subject = DOMAIN.digest(&it.receipt);
            it.overrule(|ruling| (ruling.subject, ruling.amount) = (subject, price));
        }),
        case("signed for another chain", "BadSignature", |it| {
            it.seller_signature =
                key(SELLER).sign(&Domain { chain_id: 1, ..DOMAIN }, it.receipt.clone()).signature;
        }),
        case("a high s", "BadSignature", |it| {
            let high = CURVE_ORDER - U256::from_be_slice(&it.seller_signature[32..64]);
            it.seller_signature[32..64].copy_from_slice(&high.to_be_bytes::<32>());
            it.seller_signature[64] = 27 + 28 - it.seller_signature[64];
        }),
        case("a v of 0 or 1", "BadSignature", |it| it.seller_signature[64] -= 27),
    ]
}

#[derive(Serialize)]
struct Delivery {
    name: &'static str,
    refusal: &'static str,
    order: Order,
    buyer_signature: Signature,
    receipt: Receipt,
    seller_signature: Signature,
    ruling: Ruling,
    notary_signature: Signature,
}

impl Delivery {
    fn honest() -> Self {
        let order = Order {
            deal: word(5),
            buyer: key(BUYER).address(),
            number: 7,
            nonce: word(6),
            manifest: word(7),
            request: word(8),
            maxPrice: 50_000,
            deadline: 1_800_000_060,
            settledThrough: 5,
            settledTotal: 61_000,
        };
        let receipt = Receipt {
            order: DOMAIN.digest(&order),
            root: word(9),
            output: word(10),
            price: 12_345,
        };
        let ruling = Ruling {
            deal: order.deal,
            verdict: 1,
            subject: DOMAIN.digest(&receipt),
            amount: receipt.price,
        };
        Self {
            name: "honest",
            refusal: "",
            buyer_signature: sign(BUYER, &order),
            seller_signature: sign(SELLER, &receipt),
            notary_signature: sign(NOTARY, &ruling),
            order,
            receipt,
            ruling,
        }
    }

    /// The seller signs a changed receipt.
    fn reissue(&mut self, change: impl FnOnce(&mut Receipt)) {
        change(&mut self.receipt);
        self.seller_signature = sign(SELLER, &self.receipt);
    }

    /// The notary signs a changed ruling.
    fn overrule(&mut self, change: impl FnOnce(&mut Ruling)) {
        change(&mut self.ruling);
        self.notary_signature = sign(NOTARY, &self.ruling);
    }

    fn is_valid(&self) -> bool {
        let Self { order, receipt, ruling, .. } = self;
        DOMAIN.verifies(order, &self.buyer_signature, order.buyer)
            && DOMAIN.verifies(receipt, &self.seller_signature, key(SELLER).address())
            && DOMAIN.verifies(ruling, &self.notary_signature, key(NOTARY).address())
            && receipt.order == DOMAIN.digest(order)
            && receipt.price <= order.maxPrice
            && *ruling
                == Ruling {
                    deal: order.deal,
                    verdict: 1,
                    subject: DOMAIN.digest(receipt),
                    amount: receipt.price,
                }
    }
}

fn signed<T: SolStruct + Serialize + Clone>(by: u8, message: T) -> Value {
    signed_as(by, &message, json!(message))
}

fn signed_as<T: SolStruct + Clone>(by: u8, message: &T, fields: Value) -> Value {
    json!({
        "type": T::eip712_encode_type(),
        "message": fields,
        "digest": DOMAIN.digest(message),
        "signer": key(by).address(),
        "signature": sign(by, message),
    })
}

fn sign<T: SolStruct + Clone>(by: u8, message: &T) -> Signature {
    key(by).sign(&DOMAIN, message.clone()).signature
}

fn key(byte: u8) -> Signer {
    Signer::from_secret([byte; 32]).unwrap()
}

fn word(byte: u8) -> B256 {
    B256::repeat_byte(byte)
}
