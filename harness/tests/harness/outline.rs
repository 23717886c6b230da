//! The boxes and edges that a route is drawn with.

use crate::support::harness;

#[test]
fn an_outline_runs_from_the_request_through_each_node_to_the_answer() {
    let manifest = harness(
        "nodes.leg.ask = { upstream = 'open', path = '/ask', body = 'request' }
         nodes.transform.zero = { value = '0' }
         nodes.transform.out = { value = '[request, ask, zero]' }",
    );
    let document = manifest.document();
    let outline = document.outline(document.route("POST", "/run").unwrap());
    let boxes: Vec<_> = outline.iter().map(|it| (&*it.name, &*it.detail, &*it.inputs)).collect();
    let expected: [(_, _, &[usize]); 5] = [
        ("request", "/run", &[]),
        ("ask", "open.test", &[0]),
        ("out", "transform", &[0, 1, 3]),
        ("zero", "transform", &[]),
        ("answer", "", &[2]),
    ];
    assert_eq!(boxes, expected);
}
