//! Reading a request's body.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use futures_util::StreamExt;

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);

/// Reads a body straight into one buffer, so that a large one is never in memory twice.
/// `None` if it is, or says that it will be, longer than `limit`, or if it breaks off.
pub async fn read_body(body: Body, limit: usize) -> Option<Bytes> {
    let declared =
        usize::try_from(body.size_hint().lower()).ok().filter(|&declared| declared <= limit);
    let mut chunks = body.into_data_stream();
    let Some(declared) = declared else {
        // Closing on a client that is still sending resets it, and it would never see the 413.
        let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
        tokio::spawn(tokio::time::timeout(LINGER, discard));
        return None;
    };
    let mut whole = Vec::with_capacity(declared);
    while let Some(chunk) = chunks.next().await {
        whole.extend_from_slice(&chunk.ok().filter(|chunk| whole.len() + chunk.len() <= limit)?);
    }
    Some(whole.into())
}
