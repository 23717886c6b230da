use serde_json::{Value, json};

use super::*;
use crate::grader::Grader;

const REQUEST: &str = r#"{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}"#;

fn line(rest: &str) -> String {
    format!(r#"{{"request": {REQUEST}, {rest}}}"#)
}

fn items(text: &str) -> Vec<Item> {
    parse(text.as_bytes()).unwrap()
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    parse(text.as_ref()).unwrap_err().to_string()
}

fn body(item: &Item) -> Value {
    serde_json::from_slice(&item.call.body).unwrap()
}

#[test]
fn json_lines_keep_each_requests_bytes() {
    let first = line(r#""answer": 36893488147419103233, "grader": "number", "id": 7"#);
    let second = line(
        r#""answer": "blue", "grader": {"json_field": "a.b"}, "path": "/v1/messages",
           "headers": {"Anthropic-Version": "2023-06-01", "Content-Type": "application/json"}"#,
    );
    let [first, second] = &items(&format!("\u{feff}{first}\r\n\r\n{second}"))[..] else { panic!() };
    assert_eq!(
        (&*first.call.path, &*first.answer),
        ("/v1/chat/completions", "36893488147419103233")
    );
    assert_eq!(first.call.body, REQUEST);
    assert_eq!(second.grader, Grader::JsonField("a.b".into()));
    assert_eq!(second.call.headers, [("anthropic-version".into(), "2023-06-01".into())].into());
}

#[test]
fn every_reading_has_fresh_salts() {
    let text = line(r#""answer": "1", "grader": "number""#);
    assert_ne!(items(&text)[0].salt, items(&text)[0].salt);
}

#[test]
fn a_chat_stream_asks_for_usage_as_the_buyers_real_requests_do() {
    let row = json!({"request": {"model": "m", "stream": true}, "answer": "1", "grader": "number"});
    assert_eq!(body(&items(&row.to_string())[0])["stream_options"]["include_usage"], true);
}

#[test]
fn a_table_is_read_however_it_was_saved() {
    let quoted = REQUEST.replace('"', "\"\"");
    for text in [
        format!("request,answer,grader\n\"{quoted}\",42,number\n"),
        format!(
            "\u{feff}My pool;;\r\n\r\n Grader ;ANSWER;Request;\r\nNumber; 42;\"{quoted}\";\r\n;;;"
        ),
        "model\tprompt\tanswer\tgrader\tnote\rm\tHi\t42\tnumber".to_owned(),
    ] {
        let [item] = &items(&text)[..] else { panic!("{text}") };
        assert_eq!((&*item.answer, &item.grader), ("42", &Grader::Number));
        assert_eq!(body(item), serde_json::from_str::<Value>(REQUEST).unwrap());
    }
}

#[test]
fn a_wide_header_is_not_searched_again_for_each_row() {
    let (columns, rows) = (",".repeat(500_000), "m,Hi,1,number\n".repeat(5_000));
    assert_eq!(items(&format!("model,prompt,answer,grader{columns}\n{rows}")).len(), 5_000);
}

#[test]
fn a_prompt_becomes_a_request_to_its_api() {
    let pool =
        items("path,model,system,prompt,answer,grader\n/v1/messages,m,Be kind.,Hi,ls,Tool call");
    let turns = json!([{"role": "user", "content": "Hi"}]);
    let expected =
        json!({"model": "m", "max_tokens": 4096, "messages": turns, "system": "Be kind."});
    assert_eq!((body(&pool[0]), &pool[0].grader), (expected, &Grader::ToolCall));
}

#[test]
fn a_bad_json_row_is_named_by_its_line() {
    let good = line(r#""answer": "1", "grader": "number""#);
    let stored = r#"{"request": {"model": "m", "prompt": {}}, "answer": "1", "grader": "word"}"#;
    for (bad, problem) in [
        (r#"{"request": {"#.to_owned(), "cannot read the row: key must be a string"),
        (line(r#""grader": "number""#), "the row has no \"answer\""),
        (line(r#""answer": "1", "grader": "regex""#), "the grader \"regex\" is not one of"),
        (line(r#""answer": "Z", "grader": "choice""#), "the answer \"Z\" is not a letter"),
        (
            line(r#""answer": "1", "grader": "word", "headers": {"X-Api-Key": "sk"}"#),
            "the header \"x-api-key\" would show your key",
        ),
        (stored.to_owned(), "the field \"prompt\" may refer to something outside"),
    ] {
        let refusal = refusal(format!("{good}\n\n{bad}\n{good}"));
        assert!(refusal.starts_with(&format!("line 3: {problem}")), "{refusal}");
    }
}

#[test]
fn a_bad_table_row_is_named_by_its_line() {
    for (bad, problem) in [
        ("m;Hi;1,234;number", "the answer \"1,234\" may be whole or a decimal"),
        ("m;Hi;1.234;number", "the answer \"1.234\" may be whole or a decimal"),
        ("m;Hi;1,5;number", "the answer \"1,5\" is not a number"),
        ("m;Hi;1 234,567;number", "the answer \"1 234,567\" is not a number"),
        ("m;Hi; you;1;number", "the row has more cells than the header"),
        (";Hi;1;number", "the row has no \"model\""),
        ("m;;1;number", "the row has no \"prompt\""),
    ] {
        let text = format!("model;prompt;answer;grader\r\nm;\"a\r\nb\";0.125;number\r\n\r\n{bad}");
        assert!(refusal(&text).starts_with(&format!("line 5: {problem}")), "{}", refusal(&text));
    }
}

#[test]
fn a_file_that_is_no_pool_says_why() {
    assert_eq!(refusal(" \n"), "the pool has no items");
    assert_eq!(refusal("prompt,answer,grader\n"), "the pool has no items");
    assert!(matches!(parse(b"question,solution\nHi,1"), Err(InvalidPoolFile::Format)));
    assert_eq!(
        refusal(b"prompt\ncaf\xe9"),
        "line 2: the text is not UTF-8; save the file as UTF-8"
    );
    assert!(matches!(parse(&vec![0; MAX_BYTES + 1]), Err(InvalidPoolFile::TooLarge)));
}
