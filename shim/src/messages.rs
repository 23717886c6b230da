//! Pairs MCP tool calls with their responses. What it does not add to keeps its bytes.

use std::{collections::BTreeMap, time::UNIX_EPOCH};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use crate::{Error, LogFile, log::ToolReceipt};

type Object = BTreeMap<String, Box<RawValue>>;

/// The `params` of each tool call that is running, by its JSON-RPC id.
#[derive(Default)]
pub struct RunningCalls(Mutex<BTreeMap<String, Box<RawValue>>>);

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Value,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl RunningCalls {
    /// Remembers the tool calls in a line from the client.
    pub fn track(&self, line: &[u8]) {
        for message in messages(line) {
            if let Ok(Envelope { id, method: Some(method), params }) =
                serde_json::from_str(message.get())
            {
                let mut running = self.0.lock();
                match params.filter(|_| method == "tools/call") {
                    Some(params) => running.insert(id.to_string(), params.to_owned()),
                    // A cancelled call gets no response, and its id may be used again.
                    None => running.remove(&id.to_string()),
                };
            }
        }
    }

    /// Logs each tool's response in a line from the server, and adds its call id.
    pub fn log_responses(&self, line: Vec<u8>, log: &mut LogFile) -> Result<Vec<u8>, Error> {
        let (mut out, mut changed) = (Vec::new(), false);
        for message in messages(&line) {
            let Some(params) = self.answered_by(message).filter(|_| is_final(message)) else {
                out.push(message.get().to_owned());
                continue;
            };
            let id = format!("call_{:016x}", rand::random::<u64>());
            // A response in no shape that MCP allows is passed on for the client to refuse.
            out.push(with_id(message, &id).unwrap_or_else(|_| message.get().to_owned()));
            let time_ms = UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64);
            log.append(&ToolReceipt { id, time_ms, params, response: message.to_owned() })?;
            changed = true;
        }
        Ok(match (changed, is_batch(&line)) {
            (false, _) => line,
            (true, false) => format!("{}\n", out.concat()).into(),
            (true, true) => format!("[{}]\n", out.join(",")).into(),
        })
    }

    fn answered_by(&self, message: &RawValue) -> Option<Box<RawValue>> {
        let Envelope { id, method, .. } = serde_json::from_str(message.get()).ok()?;
        // The server numbers its own requests, so their ids say nothing of ours.
        method.is_none().then(|| self.0.lock().remove(&id.to_string()))?
    }
}

/// Whether a response is the tool's own, and not a request for more input or the handle of a task.
fn is_final(response: &RawValue) -> bool {
    #[derive(Deserialize)]
    struct Response {
        result: Outcome,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outcome {
        result_type: String,
    }

    // An error has no result, and a server before MCP 2026-07-28 gives no type.
    let response = serde_json::from_str(response.get()).ok();
    response.is_none_or(|Response { result }| result.result_type == "complete")
}

fn is_batch(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"[")
}

fn messages(line: &[u8]) -> Vec<&RawValue> {
    let parsed = match is_batch(line) {
        true => serde_json::from_slice(line),
        false => serde_json::from_slice(line).map(|message| vec![message]),
    };
    parsed.unwrap_or_default()
}

/// Puts the id where a model sees it, and in `_meta` for programs.
fn with_id(response: &RawValue, id: &str) -> serde_json::Result<String> {
    let note = format!("call id: {id}");
    let mut response: Object = serde_json::from_str(response.get())?;
    if response.contains_key("error") {
        edit(&mut response, "error", |error: &mut Object| {
            edit(error, "message", |message: &mut String| {
                *message += &format!(" ({note})");
                Ok(())
            })
        })?;
    } else {
        edit(&mut response, "result", |result: &mut Object| {
            edit(result, "content", |content: &mut Vec<Box<RawValue>>| {
                to_raw_value(&json!({"type": "text", "text": note})).map(|part| content.push(part))
            })?;
            edit(result, "_meta", |meta: &mut Object| {
                to_raw_value(id).map(|id| drop(meta.insert("earnest/call-id".into(), id)))
            })
        })?;
    }
    serde_json::to_string(&response)
}

/// Changes one field, which starts empty if it is not there.
fn edit<T: Default + serde::Serialize + serde::de::DeserializeOwned>(
    object: &mut Object,
    field: &str,
    change: impl FnOnce(&mut T) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    let given = object.get(field).map(|raw| serde_json::from_str(raw.get()));
    let mut value = given.transpose()?.unwrap_or_default();
    change(&mut value)?;
    object.insert(field.into(), to_raw_value(&value)?);
    Ok(())
}
