//! Walking a graph: its values, its legs' requests, and its limits.

use earnest_harness::{
    Blame, Failure, Manifest,
    graph::{MAX_NODES, Need},
    verify,
};
use earnest_leg::Request;
use earnest_llm::Call;
use earnest_signed::{B256, digest::sha256};
use serde_json::{Value, json};

use crate::support::{answer, harness, inspect, resign, run, sell, some_leg};

fn requests(manifest: &Manifest, request: &Value) -> Vec<Request> {
    let needs = inspect(manifest, &run(request)).graph().unwrap().needs().into_iter();
    let request = |need| if let Need::Leg(task) = need { task.request } else { panic!("{need:?}") };
    needs.map(request).collect()
}

fn refusal(manifest: &Manifest, request: &Value) -> String {
    manifest.quote(&run(request)).unwrap_err().to_string()
}

#[test]
fn maps_nest_and_see_the_nodes_around_them() {
    let manifest = harness(
        "nodes.transform.scale.value = 'request.by * 2'
         [routes.nodes.map.out]
         over = 'request.rows'
         as = 'row'
         output = 'cells'
         nodes.map.cells = { over = 'row', as = 'n', output = 'v', nodes.transform.v.value = 'n * scale + size(row)' }",
    );
    let request = json!({"by": 5, "rows": [[1, 2], [], [3]]});
    assert_eq!(answer(&manifest, &request), json!([[12, 22], [], [31]]));
}

#[test]
fn values_stay_values_in_a_path_a_query_a_header_and_a_body() {
    let manifest = harness(
        "[routes.nodes.leg.out]
         upstream = 'open'
         path = '/items/{id}/notes'
         params.id = 'request.id'
         query.q = 'request.id'
         headers.x-note = 'request.note'
         body = '{\"id\": request.id}'",
    );
    let id = r#"../a?b=1&c#", "admin": é"#;
    let [sent] = &requests(&manifest, &json!({"id": id, "note": "a: b"}))[..] else { panic!() };
    let escaped = "..%2Fa%3Fb%3D1%26c%23%22%2C%20%22admin%22%3A%20%C3%A9";
    assert_eq!(sent.path, format!("/api/items/{escaped}/notes?q={escaped}"));
    assert_eq!(serde_json::from_slice::<Value>(&sent.body).unwrap(), json!({"id": id}));
    assert_eq!(sent.headers.last().unwrap(), &("x-note".into(), "a: b".into()));
    assert_eq!((&*sent.host, &sent.binding), ("open.test", &format!("{}/out", B256::ZERO)));

    for (request, rule) in [
        (json!({"id": "..", "note": ""}), "a path's parameter is empty, or is . or .."),
        (json!({"id": "a", "note": "a\r\nx-key: b"}), "a header must be printable ASCII"),
        (
            json!({"id": ["a"], "note": ""}),
            "expected a string, number or boolean, and found a list",
        ),
    ] {
        let said = refusal(&manifest, &request);
        assert!(said.contains(&format!("at node \"out\": {rule}")), "{said}");
    }
}

#[test]
fn a_buyers_value_cannot_reach_into_the_sellers_account() {
    let manifest =
        harness("nodes.leg.out = { upstream = 'keyed', path = '/v1/responses', body = 'request' }");
    assert_eq!(requests(&manifest, &json!({"model": "m"})).len(), 1);
    let said = refusal(&manifest, &json!({"model": "m", "previous_response_id": "resp_1"}));
    assert!(said.ends_with("a model's call may not name anything stored upstream"), "{said}");
}

#[test]
fn a_map_is_ready_all_at_once_up_to_the_limit_on_nodes() {
    let manifest = harness(
        "nodes.map.out = { over = 'request', as = 'n', output = 'get', nodes.leg.get = { upstream = 'open', path = '/q' } }",
    );
    let most = requests(&manifest, &json!(vec![0; MAX_NODES - 1]));
    assert_eq!(most.len(), MAX_NODES - 1);
    assert!(most[998].binding.ends_with("/out[998].get"));
    let said = refusal(&manifest, &json!(vec![0; MAX_NODES]));
    assert!(said.ends_with("at node \"out\": the graph expands to more than 1000 nodes"), "{said}");
}

#[test]
fn a_body_that_is_not_json_is_refused_before_it_is_ordered() {
    let refused = harness("nodes.transform.out.value = '1'").quote(&Call::post("/run", "{"));
    assert!(refused.unwrap_err().to_string().contains("at node \"request\": the text is not JSON"));
}

#[test]
fn another_output_or_an_extra_leg_is_the_sellers_fault() {
    let manifest = harness("nodes.transform.out.value = 'request + 1'");
    let honest = sell(&manifest, run(&json!(1)), 1, |need| panic!("{need:?}")).unwrap();
    let caught = |mut purchase| {
        resign(&mut purchase);
        let Failure { check, node, .. } = verify(&manifest, &purchase).unwrap_err();
        (check.name(), node.unwrap(), check.blame())
    };

    let mut tampered = honest.clone();
    tampered.receipt.message.output = sha256("3");
    assert_eq!(caught(tampered), ("output", "out".into(), Blame::Seller));
    let mut padded = honest;
    padded.legs.insert("extra".into(), some_leg());
    assert_eq!(caught(padded), ("graph", "extra".into(), Blame::Seller));
}
