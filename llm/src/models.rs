//! The list of models, with the fields of both OpenAI's and Anthropic's.

use serde_json::{Value, json};

/// Where the list is served. One model's entry is below it.
pub const PATH: &str = "/v1/models";

/// The whole list, on one page.
pub fn list(names: &[&str], owner: &str) -> Value {
    let data: Vec<_> = names.iter().map(|name| entry(name, owner)).collect();
    json!({
        "object": "list", "data": data, "has_more": false,
        "first_id": names.first(), "last_id": names.last(),
    })
}

/// One model.
pub fn entry(name: &str, owner: &str) -> Value {
    json!({
        "id": name, "object": "model", "created": 0, "owned_by": owner,
        "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
    })
}
