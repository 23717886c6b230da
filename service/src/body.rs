//! Reading a request's body.

use std::time::Duration;

use axum::{
    body::{Body, BodyDataStream, Bytes},
    http::{HeaderMap, header},
};
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::Semaphore;

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);

/// Why a body is refused.
#[derive(Debug, thiserror::Error)]
pub enum BadBody {
    /// It has this encoding.
    #[error("the body's encoding, {0:.64}, is not supported: send it uncompressed")]
    Encoded(String),
    /// It is, or says that it will be, longer than this.
    #[error("the body is larger than {0} bytes")]
    TooLarge(usize),
    /// It broke off, stalled, or has a malformed chunk.
    #[error("the body is cut short or malformed")]
    Broken,
    /// Other bodies have taken the room that it shares with them.
    #[error("too many bodies are being read at once")]
    NoRoom,
}

/// What a request's head alone says against its body. Otherwise its declared length, or zero.
pub fn check_body(headers: &HeaderMap, limit: usize) -> Result<usize, BadBody> {
    for (name, plain) in
        [(header::CONTENT_ENCODING, "identity"), (header::TRANSFER_ENCODING, "chunked")]
    {
        for list in headers.get_all(name) {
            let list = String::from_utf8_lossy(list.as_bytes());
            let is_other =
                |coding: &&str| !coding.is_empty() && !coding.eq_ignore_ascii_case(plain);
            if let Some(coding) = list.split(',').map(str::trim).find(is_other) {
                return Err(BadBody::Encoded(coding.into()));
            }
        }
    }
    let declared = headers.get(header::CONTENT_LENGTH);
    let declared = declared.and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
    if declared > limit { Err(BadBody::TooLarge(limit)) } else { Ok(declared) }
}

/// Reads a body straight into one buffer, so that a large one is never in memory twice.
///
/// Strangers' bodies share a `room`, from which each byte takes a permit while its body is read.
pub async fn read_body(
    headers: &HeaderMap,
    body: Body,
    limit: usize,
    room: Option<&Semaphore>,
) -> Result<Bytes, BadBody> {
    let mut chunks = body.into_data_stream();
    let whole = collect(headers, &mut chunks, limit, room).await;
    if whole.is_err() {
        // Closing on a client that is still sending resets it, and it would never see the refusal.
        let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
        tokio::spawn(tokio::time::timeout(LINGER, discard));
    }
    whole
}

async fn collect(
    headers: &HeaderMap,
    chunks: &mut BodyDataStream,
    limit: usize,
    room: Option<&Semaphore>,
) -> Result<Bytes, BadBody> {
    let declared = check_body(headers, limit)?;
    // A stranger gets no memory by merely declaring a length.
    let mut whole = Vec::with_capacity(if room.is_some() { 0 } else { declared });
    let mut held = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(|_| BadBody::Broken)? {
        if whole.len() + chunk.len() > limit {
            return Err(BadBody::TooLarge(limit));
        }
        if let Some(room) = room {
            held.push(room.try_acquire_many(chunk.len() as u32).map_err(|_| BadBody::NoRoom)?);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_needs_room_only_while_it_is_read() {
        let (headers, room) = (HeaderMap::new(), Semaphore::new(4));
        let read = |body: &'static str| read_body(&headers, body.into(), 9, Some(&room));
        assert_eq!(read("four").await.unwrap(), "four");
        assert!(matches!(read("fifth").await, Err(BadBody::NoRoom)));
        assert_eq!(room.available_permits(), 4);
    }
}
