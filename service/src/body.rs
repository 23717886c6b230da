//! Reading a request's body.

use axum::body::{Body, Bytes, HttpBody};
use futures_util::StreamExt;

/// Reads a body straight into one buffer, so that a large one is never in memory twice.
/// `None` if it is, or says that it will be, longer than `limit`, or if it breaks off.
pub async fn read_body(body: Body, limit: usize) -> Option<Bytes> {
    let declared =
        usize::try_from(body.size_hint().lower()).ok().filter(|&declared| declared <= limit);
    let mut whole = Vec::with_capacity(declared?);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        whole.extend_from_slice(&chunk.ok().filter(|chunk| whole.len() + chunk.len() <= limit)?);
    }
    Some(whole.into())
}
