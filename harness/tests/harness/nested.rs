//! Purchases from other sellers.

use earnest_harness::{
    Blame, Check, Failure, Legs, Manifest, Nested, Purchase,
    graph::{MAX_NESTING, Need},
    verify,
};
use earnest_leg::SealSigner;
use earnest_llm::Call;
use serde_json::{Value, json};

use crate::support::{harness, resign, route, run, sell, sign, text, vector};

const ADD_ONE: &str = "nodes.transform.out.value = 'request + 1'";

/// A seller of whatever `inner` answers.
fn reseller(inner: &Manifest) -> Manifest {
    let nodes = "nodes.purchase.bought = { seller = 'inner', path = '/run', body = 'request' }
                 nodes.transform.out.value = 'bought.body'";
    sign(text(&format!("sellers.inner.manifest = '{}'\n{}", inner.digest(), route(nodes))))
}

/// Sells through a chain of sellers, outermost first.
fn sell_through(chain: &[Manifest], call: Call, number: u64) -> Result<Purchase, Failure> {
    sell(&chain[0], call, number, |need| {
        let Need::Purchase(errand) = need else { panic!("{need:?}") };
        let Purchase { order, legs, receipt, .. } =
            sell_through(&chain[1..], errand.call, number).unwrap();
        let nested = Nested { manifest: chain[1].signed().clone(), order, receipt };
        Legs::of_purchase(&errand.node, nested, legs)
    })
}

fn chain(resellers: usize, innermost: Manifest) -> Vec<Manifest> {
    let chain = std::iter::successors(Some(innermost), |inner| Some(reseller(inner)));
    chain.take(resellers + 1).collect::<Vec<_>>().into_iter().rev().collect()
}

#[test]
fn a_chain_verifies_up_to_its_limit() {
    let longest = chain(MAX_NESTING, harness(ADD_ONE));
    let purchase = sell_through(&longest, run(&json!(41)), 1).unwrap();
    assert_eq!(verify(&longest[0], &purchase).unwrap().answer().body, "42");

    let failure = sell_through(&chain(MAX_NESTING + 1, harness(ADD_ONE)), run(&json!(41)), 1);
    let Failure { node, detail, .. } = failure.unwrap_err();
    assert!(detail.ends_with("purchases are nested more than 4 deep"), "{detail}");
    assert_eq!(node.unwrap(), ["bought"; 5].join("/"));
}

#[test]
fn a_purchase_serves_only_the_order_that_it_was_made_for() {
    let chain = chain(1, harness(ADD_ONE));
    let [first, mut second] = [1, 2].map(|n| sell_through(&chain, run(&json!(41)), n).unwrap());
    second.legs = first.legs;
    // A buyer that swaps it in proves nothing against the seller.
    let framed = verify(&chain[0], &second).unwrap_err();
    assert_eq!((framed.check, framed.blame()), (Check::Evidence, Blame::Presenter));

    resign(&mut second);
    let replayed = "the nested order is not for this node's call, in this order";
    let failure = verify(&chain[0], &second).unwrap_err();
    assert_eq!(failure, Failure::new(Check::Purchase, replayed).at("bought"));
    assert_eq!(failure.blame(), Blame::Seller);
}

#[test]
fn a_false_or_absent_nested_receipt_is_the_outer_sellers_fault() {
    let chain = chain(1, harness(ADD_ONE));
    let mut purchase = sell_through(&chain, run(&json!(41)), 1).unwrap();
    purchase.legs.purchases.get_mut("bought").unwrap().receipt.message.price = 0;
    resign(&mut purchase);
    let detail =
        "the nested receipt fails its receipt check: the receipt is not signed by the seller";
    assert_eq!(
        verify(&chain[0], &purchase).unwrap_err(),
        Failure::new(Check::Purchase, detail).at("bought")
    );

    purchase.legs.purchases.clear();
    resign(&mut purchase);
    let missing = Failure::new(Check::Graph, "the purchase is missing").at("bought");
    assert_eq!(verify(&chain[0], &purchase).unwrap_err(), missing);
}

#[test]
fn a_nested_manifest_is_the_pinned_one_and_relies_on_nothing_new() {
    let refusal = |chain: &[Manifest]| sell_through(chain, run(&json!(1)), 1).unwrap_err().detail;
    let other = harness("nodes.transform.out.value = '0'");
    assert!(refusal(&[reseller(&harness(ADD_ONE)), other]).ends_with("is not the one pinned"));

    let [ours, theirs] = [3, 4].map(|seed| SealSigner::new(&[seed; 32]).key().to_string());
    let root = format!("roots = {}", Value::from(vector::<String>("root")));
    for (old, new, what) in [
        ("open.test/api", "open.test/other", "the upstream https://open.test/other"),
        (&*ours, &*theirs, "the notary"),
        (r#"roots = """#, &*root, "a root certificate"),
    ] {
        let said = refusal(&chain(1, sign(text(&route(ADD_ONE)).replace(old, new))));
        assert!(said.starts_with(&format!("the nested manifest relies on {what}")), "{said}");
    }
}

#[test]
fn nested_graphs_share_one_limit_on_nodes() {
    let each = "nodes.map.out = { over = 'request', as = 'n', output = 'v', nodes.transform.v.value = 'n' }";
    let chain = chain(1, harness(each));
    assert!(sell_through(&chain, run(&json!(vec![0; 997])), 1).is_ok());
    let failure = sell_through(&chain, run(&json!(vec![0; 998])), 1).unwrap_err();
    assert!(failure.detail.ends_with("more than 1000 nodes"), "{failure}");
    assert_eq!(failure.node.unwrap(), "bought/out");
}
