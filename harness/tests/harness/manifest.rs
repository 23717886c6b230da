//! What a manifest may say, and the line that is named when it may not.

use earnest_harness::{
    InvalidManifest, Manifest, SignedManifest,
    manifest::{Document, MAX_MANIFEST_BYTES, Origin},
};
use earnest_signed::Domain;

use crate::support::{DOMAIN, PREAMBLE_LINES, harness, route, sign, text};

const FORWARD: &str = "[[routes]]\npath = '/tool'\nprice = '1'\nforward = 'open'\n";

/// The problem, and its line counted from the start of `rest`.
fn refusal(rest: &str) -> (usize, String) {
    match Document::parse(&text(rest)) {
        Err(InvalidManifest::Rule { line, problem }) => (line - PREAMBLE_LINES, problem),
        other => panic!("{rest}: {other:?}"),
    }
}

#[test]
fn a_signature_binds_the_text_and_the_contract() {
    let signed = sign(text(FORWARD)).signed().clone();
    assert!(Manifest::open(signed.clone(), &DOMAIN).is_ok());
    let cheaper = SignedManifest { text: signed.text.replace("'1'", "'0'"), ..signed.clone() };
    assert!(matches!(Manifest::open(cheaper, &DOMAIN), Err(InvalidManifest::Signature)));
    let elsewhere = Domain { chain_id: 2, ..DOMAIN };
    assert!(matches!(Manifest::open(signed, &elsewhere), Err(InvalidManifest::Signature)));
}

#[test]
fn a_long_manifest_or_an_unknown_field_or_verifier_is_refused() {
    let long = text(&format!("{FORWARD}#{}", " ".repeat(MAX_MANIFEST_BYTES)));
    assert!(matches!(Document::parse(&long), Err(InvalidManifest::TooLong)));
    let error = |text: String| Document::parse(&text).unwrap_err().to_string();
    assert!(error(text(&format!("{FORWARD}prize = 1"))).contains("unknown field `prize`"));
    let unknown = error(text(FORWARD).replace("verifier = 2", "verifier = 3"));
    assert!(unknown.contains("verifier 3 is unknown; this build has 1 and 2"), "{unknown}");
}

#[test]
fn an_origin_is_plain_https() {
    let origin: Origin = "https://API.test:8443/v2/".parse().unwrap();
    assert_eq!(origin.to_string(), "https://api.test:8443/v2");
    for url in ["http://a.test", "https://u@a.test", "https://a.test/?q", "https://a.test/../b"] {
        assert!(url.parse::<Origin>().is_err(), "{url}");
    }
}

#[test]
fn an_origin_is_a_host_and_port_that_a_leg_can_call() {
    let origin: Origin = "https://[::1]:8443".parse().unwrap();
    assert_eq!((&*origin.host, origin.port), ("::1", 8443));
    assert_eq!(origin.to_string(), "https://[::1]:8443");
    for url in ["https://a.test:84433", "https://a.test:https", "https://a.test."] {
        let refusal = format!("{url:?} is not a URL such as https://api.example.com");
        assert_eq!(url.parse::<Origin>(), Err(refusal));
    }
}

#[test]
fn a_bad_route_is_refused() {
    for (old, new, problem) in [
        ("'open'", "'gone'", r#"there is no upstream named "gone""#),
        ("price = '1'", "", "/tool needs a price"),
        ("/tool", "/v1/messages", "/v1/messages is priced by its models, not by the route"),
        ("/tool", "/earnest/x", r#""/earnest/x" is not a path that a route can have"#),
        ("/tool", "/a/../b", r#""/a/../b" is not a path that a route can have"#),
        ("price", "method = 'PUT'\nprice", r#"the method must be GET or POST, not "PUT""#),
        ("forward = 'open'", "", "a route needs either `forward`, or `nodes` and `output`"),
        (
            "price",
            "headers = ['cookie']\nprice",
            r#"the header "cookie" may not pass, or is not in lower case"#,
        ),
    ] {
        assert_eq!(refusal(&FORWARD.replace(old, new)), (1, problem.into()));
    }
    assert_eq!(refusal(&FORWARD.repeat(2)), (5, "POST /tool has two routes".into()));
}

#[test]
fn a_model_call_cannot_be_rewritten() {
    let nodes = route("nodes.transform.out.value = '1'").replace("/run", "/v1/chat/completions");
    assert_eq!(
        refusal(&nodes.replace("price = '0.01'", "")),
        (1, "/v1/chat/completions is an LLM API's path, and may only forward".into())
    );
}

#[test]
fn a_bad_graph_is_refused_with_its_line() {
    let leg = |fields: &str| format!("nodes.leg.out = {{ upstream = {fields} }}");
    let gate = "nodes.gate.out = { report = 'request', subjects = '[]', subject = 'call',";
    for (nodes, line, problem) in [
        (
            "nodes.transform.out.value = 'b'\nnodes.transform.b.value = 'c'\nnodes.transform.c.value = 'b'".into(),
            2,
            "there is a cycle: b reads c reads b",
        ),
        (
            "nodes.map.out = { over = '[]', as = 'x', output = 'y', nodes.transform.y.value = 'out' }".into(),
            1,
            "there is a cycle: out reads out",
        ),
        (
            "[routes.nodes.transform.out]\n\nvalue = '[1].map(x, x + y)'".into(),
            3,
            r#"out reads "y", and nothing has that name"#,
        ),
        ("nodes.transform.a.value = '1'".into(), 0, r#""out" is the output, and is not a node here"#),
        ("nodes.transform.request.value = '1'".into(), 1, r#""request" is the name of something else"#),
        ("nodes.transform.'a/b'.value = '1'".into(), 1, "is not a name of up to 40"),
        (leg("'https://evil.test', path = '/'"), 1, "is not among the manifest's upstreams"),
        (leg("'open', path = '/a/../b'"), 1, "is not a plain path"),
        (leg("'open', path = '/{a}'"), 1, "must name each of its params once"),
        (leg("'keyed', path = '/{a}', params.a = '1'"), 1, "goes only to a path that is listed"),
        (leg("'keyed', path = '/', headers.x-key = '1'"), 1, r#"the header "x-key" is reserved"#),
        (leg("'open', path = '/', headers.host = '1'"), 1, r#"the header "host" is reserved"#),
        (leg("'open', path = '/', method = 'GET', body = '1'"), 1, "by GET with no body"),
        (format!("{gate} result = 'call', calls = 'request' }}"), 1, "is not a leg beside the gate"),
        (format!("{gate} result = 'request', calls = 'a' }}"), 1, r#"may read "call", and not"#),
        (
            "nodes.purchase.out = { seller = 'who', path = '/', body = '1' }".into(),
            1,
            r#""who" is not among the manifest's sellers"#,
        ),
    ] {
        let (found, said) = refusal(&route(&nodes));
        assert!(found == 4 + line && said.contains(problem), "{nodes}: line {found}: {said}");
    }
    let syntax = Document::parse(&text(&route("nodes.transform.out.value = '1 +'")));
    let said = syntax.unwrap_err().to_string();
    assert!(said.contains("line 10") && said.contains("the expression is not CEL"), "{said}");
}

#[test]
fn a_graph_is_drawn_with_its_edges() {
    let manifest = harness(
        "nodes.map.each = { over = 'request', as = 'x', output = 'get', nodes.leg.get = { upstream = 'open', path = '/q' } }
         nodes.transform.out.value = 'size(each)'",
    );
    let expected = r#"flowchart TD
  r0(["POST /run"])
  subgraph r0-each ["each: for each x"]
    r0-each-get["get: leg to open /q"]
  end
  r0-out("out: transform")
  r0 --> r0-each
  r0-each --> r0-out
  r0-out --> r0_answer([answer])
"#;
    assert_eq!(manifest.document().mermaid(), expected);
}
