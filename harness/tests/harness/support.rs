//! Manifests to test with, and a seller for routes that need no network.

use std::sync::LazyLock;

use earnest_harness::{Failure, Inspection, Legs, Manifest, Purchase, graph::Need, root, verify};
use earnest_leg::{Leg, SealSigner};
use earnest_llm::Call;
use earnest_signed::{Address, B256, Domain, Order, Receipt, Signer};
use serde_json::Value;

pub const DOMAIN: Domain = Domain { chain_id: 1, contract: Address::ZERO };

/// The lines that [`text`] puts first.
pub const PREAMBLE_LINES: usize = 5;

pub static SELLER: LazyLock<Signer> = LazyLock::new(|| Signer::from_secret([1; 32]).unwrap());
static BUYER: LazyLock<Signer> = LazyLock::new(|| Signer::from_secret([2; 32]).unwrap());

/// A manifest with the upstreams `keyed` and `open`, and then `rest`.
pub fn text(rest: &str) -> String {
    let (seal_key, ruling_key) = (SealSigner::new(&[3; 32]).key(), Address::ZERO);
    format!(
        r#"verifier = 2
roots = ""
notaries = [{{ address = "notary.test:1", seal_key = "{seal_key}", ruling_key = "{ruling_key}" }}]
upstreams.keyed = {{ url = "https://keyed.test", credential = {{ header = "x-key", prefix = "", length = 8 }} }}
upstreams.open = {{ url = "https://open.test/api" }}
{rest}"#
    )
}

/// The text of a route at `/run` whose output is the node `out`. It takes four lines before `nodes`.
pub fn route(nodes: &str) -> String {
    format!("[[routes]]\npath = '/run'\nprice = '0.01'\noutput = 'out'\n{nodes}")
}

pub fn sign(text: String) -> Manifest {
    Manifest::sign(text, &DOMAIN, &SELLER).unwrap()
}

pub fn harness(nodes: &str) -> Manifest {
    sign(text(&route(nodes)))
}

pub fn run(request: &Value) -> Call {
    Call::post("/run", request.to_string())
}

pub fn inspect(manifest: &Manifest, call: &Call) -> Inspection {
    let quote = manifest.quote(call).unwrap();
    Inspection::new(manifest, call, quote, &Order::default(), B256::ZERO).unwrap()
}

/// Signs an order and its receipt. `meet` gives the evidence for each node that needs some.
pub fn sell(
    manifest: &Manifest,
    call: Call,
    number: u64,
    meet: impl Fn(Need) -> Legs,
) -> Result<Purchase, Failure> {
    let order = Order {
        buyer: BUYER.address(),
        number,
        manifest: manifest.digest(),
        request: call.digest(),
        maxPrice: u64::MAX,
        ..Order::default()
    };
    let (digest, quote) = (DOMAIN.digest(&order), manifest.quote(&call).unwrap());
    let mut inspection = Inspection::new(manifest, &call, quote, &order, digest)?;
    let (graph, mut legs) = (inspection.graph().unwrap(), Legs::default());
    while let needs @ [_, ..] = &*graph.needs() {
        for need in needs {
            let evidence = meet(need.clone());
            graph.supply(need.node(), &mut evidence.clone())?;
            legs.merge(evidence);
        }
    }
    let receipt = SELLER.sign(&DOMAIN, inspection.receipt(digest, &legs)?.0);
    Ok(Purchase { call, order: BUYER.sign(&DOMAIN, order), legs, receipt })
}

/// The verified answer of a graph that has no legs.
pub fn answer(manifest: &Manifest, request: &Value) -> Value {
    let purchase = sell(manifest, run(request), 1, |need| panic!("{need:?}")).unwrap();
    serde_json::from_slice(&verify(manifest, &purchase).unwrap().answer().body).unwrap()
}

/// Has the seller sign for the evidence as it now is.
pub fn resign(purchase: &mut Purchase) {
    let receipt = Receipt { root: root(&purchase.legs), ..purchase.receipt.message.clone() };
    purchase.receipt = SELLER.sign(&DOMAIN, receipt);
}

/// A field of a frozen leg's vector.
pub fn vector<T: serde::de::DeserializeOwned>(field: &str) -> T {
    let mut vector: Value =
        serde_json::from_str(include_str!("../../../vectors/leg/plain.json")).unwrap();
    serde_json::from_value(vector[field].take()).unwrap()
}

pub fn some_leg() -> Leg {
    vector("leg")
}
