//! Replies of a size and pace that the prompt dictates, for benchmarks and tests.

use std::time::Duration;

use axum::http::StatusCode;

use super::{ModelReply, Refusal, invalid};

const FILLER: &str = "This reply is simulated. ";

/// The largest value of any setting.
const MAX_VALUE: usize = 64 << 20;
const MAX_EVENTS: usize = 100_000;

/// The settings on the prompt's first line, if it is a script.
pub(super) fn of(prompt: &str) -> Option<&str> {
    let settings = prompt.strip_prefix("simulate ")?.lines().next()?;
    settings.split_whitespace().all(|setting| setting.contains('=')).then_some(settings)
}

pub(super) async fn run(settings: &str) -> Result<ModelReply, Refusal> {
    let (mut reply, mut bytes, mut delay, mut status) = (ModelReply::default(), None, 0, None);
    for setting in settings.split_whitespace() {
        let bad = || invalid(format!("cannot simulate {setting:?}"));
        let (name, value) = setting.split_once('=').ok_or_else(bad)?;
        let value = value.parse().ok().filter(|&value| value <= MAX_VALUE).ok_or_else(bad)?;
        match (name, value) {
            ("bytes", _) => bytes = Some(value),
            ("events", 1..=MAX_EVENTS) => reply.pace.events = Some(value),
            ("delay_ms", _) => delay = value,
            ("pause_ms", _) => reply.pace.pause = Duration::from_millis(value as u64),
            ("cut_after", _) => reply.pace.cut_after = Some(value),
            ("status", 400..=599) => status = StatusCode::from_u16(value as u16).ok(),
            _ => return Err(bad()),
        }
    }
    if delay > 0 {
        tokio::time::sleep(Duration::from_millis(delay as u64)).await;
    }
    if let Some(status) = status {
        return Err(Refusal::new(status, "a simulated failure"));
    }

    let bytes = bytes.unwrap_or(FILLER.len() * reply.pace.events.unwrap_or(1));
    reply.pace.events.get_or_insert(bytes.div_ceil(FILLER.len()).min(MAX_EVENTS));
    reply.text = FILLER.repeat(bytes.div_ceil(FILLER.len()));
    reply.text.truncate(bytes);
    Ok(reply)
}
