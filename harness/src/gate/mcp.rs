//! An MCP tool call, as the gate's expressions see it.

use crate::expression::{Fault, Meter, Value};

/// Reads a call from the JSON of its request's `params` and of its whole response.
pub fn mcp_call(id: &str, params: &str, response: &str) -> Result<Value, Fault> {
    let meter = &mut Meter::unlimited();
    let params = Value::from_json(params.as_bytes(), meter)?;
    let response = Value::from_json(response.as_bytes(), meter)?;
    let field = |map: &Value, name| map.get(name).cloned().unwrap_or_default();
    let (arguments, result) = (field(&params, "arguments"), field(&response, "result"));

    let content = field(&result, "content");
    let parts = content.items().unwrap_or_default().iter();
    let text = Vec::from_iter(parts.filter_map(|part| part.get("text")?.text().ok())).join("\n");
    let failed = matches!(result, Value::Null) || field(&result, "isError").truth() == Ok(true);
    Value::map([
        ("id", Value::from(id)),
        ("tool", field(&params, "name")),
        ("strings", Value::list(strings(&arguments))?),
        ("arguments", arguments),
        ("body", Value::if_json(text.as_bytes(), meter)?.unwrap_or_else(|| (*text).into())),
        ("text", (*text).into()),
        ("structured", field(&result, "structuredContent")),
        ("error", Value::Bool(failed)),
    ])
}

fn strings(value: &Value) -> Vec<Value> {
    match value {
        Value::Text(_) => vec![value.clone()],
        Value::List(items, _) => items.iter().flat_map(strings).collect(),
        Value::Map(fields, _) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
