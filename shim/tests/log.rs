//! The shim's signed, hash-chained log.

use earnest_shim::log::{BrokenLog, Chain, SigningKey, ToolReceipt, calls};
use serde_json::{json, value::to_raw_value};

fn lines(key: &SigningKey) -> [String; 3] {
    let mut chain = Chain::new(key.verifying_key());
    ["a", "b", "c"].map(|id| {
        let receipt = ToolReceipt {
            id: id.into(),
            time_ms: 1,
            params: to_raw_value(&json!({"name": "look"})).unwrap(),
            response: to_raw_value(&json!({"result": {"content": [{"text": "clean"}]}})).unwrap(),
        };
        let line = chain.next_line(key, &receipt).unwrap();
        chain.follow(line.as_bytes()).unwrap();
        line
    })
}

#[test]
fn a_line_cannot_be_changed_dropped_moved_or_added() {
    let key = SigningKey::from_bytes(&[1; 32]);
    let [a, b, c] = &lines(&key);
    let read = |lines: &[&str]| calls(&lines.concat(), key.verifying_key()).map(|it| it.len());
    assert_eq!(read(&[a, b, c]), Ok(3));
    assert_eq!(read(&[a, b, &c[..40]]), Ok(2));

    let broken = |line, problem| Err(BrokenLog { line, problem });
    let (unsigned, unchained) =
        ("is not signed by the shim's key", "does not follow the line before it");
    assert_eq!(read(&[a, &b.replace("clean", "dirty"), c]), broken(2, unsigned));
    assert_eq!(read(&[&lines(&SigningKey::from_bytes(&[2; 32]))[0]]), broken(1, unsigned));
    assert_eq!(read(&[a, c]), broken(2, unchained));
    assert_eq!(read(&[b, a]), broken(1, unchained));
    assert_eq!(read(&[a, b, b]), broken(3, unchained));
    assert_eq!(read(&[a, "{}\n"]), broken(2, "is not a receipt"));
}
