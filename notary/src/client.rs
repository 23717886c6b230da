//! Asks a notary for a ruling, or whether it is up.

use std::{io, time::Duration};

use bytes::Bytes;
use earnest_evidence::dispute::Bundle;
use earnest_harness::manifest::Notary;
use earnest_leg::{SealKey, link};
use earnest_service::HEALTH_PATH;
use earnest_signed::{Ruling, Signed};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use crate::{HTTP, RULINGS_PATH, rulings::upload_time};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a notary gets to answer, besides the time for the upload.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER: usize = 64 << 10;

/// Why there is no ruling.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RulingError {
    /// The notary will not rule on this bundle. Asking it again changes nothing.
    #[error("the notary refused to rule: {0}")]
    Refused(String),
    /// The notary could not be reached, or was busy. Ask again.
    #[error("the notary is unavailable: {0}")]
    Unavailable(String),
}

/// Asks each of `notaries` in turn to rule on `bundle`, until one does. The error is a refusal only
/// if every one refused.
pub async fn request_ruling(
    notaries: &[Notary],
    bundle: &Bundle,
) -> Result<Signed<Ruling>, RulingError> {
    let json =
        serde_json::to_vec(bundle).map_err(|cause| RulingError::Refused(cause.to_string()))?;
    let (json, mut reasons, mut all_refused) = (Bytes::from(json), Vec::new(), true);
    for notary in notaries {
        match ask(&notary.address, notary.seal_key, json.clone()).await {
            Ok(ruling) => return Ok(ruling),
            Err(RulingError::Refused(reason)) => reasons.push(reason),
            Err(RulingError::Unavailable(reason)) => {
                all_refused = false;
                reasons.push(reason);
            }
        }
    }
    let reasons = reasons.join("; ");
    Err(if all_refused { RulingError::Refused(reasons) } else { RulingError::Unavailable(reasons) })
}

/// Succeeds if the notary at `address` is up and holds `key`.
pub async fn check_health(address: &str, key: SealKey) -> io::Result<()> {
    match exchange(address, key, Request::get(HEALTH_PATH), Bytes::new()).await? {
        (StatusCode::OK, _) => Ok(()),
        (_, reason) => Err(io::Error::other(String::from_utf8_lossy(&reason))),
    }
}

async fn ask(address: &str, key: SealKey, json: Bytes) -> Result<Signed<Ruling>, RulingError> {
    let unavailable =
        |cause: &dyn std::fmt::Display| RulingError::Unavailable(format!("{address}: {cause}"));
    let request = Request::post(RULINGS_PATH).header(header::CONTENT_TYPE, "application/json");
    let (status, body) =
        exchange(address, key, request, json).await.map_err(|cause| unavailable(&cause))?;
    let text = String::from_utf8_lossy(&body);
    match status {
        StatusCode::OK => serde_json::from_slice(&body).map_err(|cause| unavailable(&cause)),
        StatusCode::UNPROCESSABLE_ENTITY | StatusCode::PAYLOAD_TOO_LARGE => {
            Err(RulingError::Refused(text.into()))
        }
        _ => Err(unavailable(&text)),
    }
}

async fn exchange(
    address: &str,
    key: SealKey,
    request: hyper::http::request::Builder,
    body: Bytes,
) -> io::Result<(StatusCode, Bytes)> {
    let patience = ANSWER_TIMEOUT + upload_time(body.len());
    let request =
        request.header(header::HOST, address).body(Full::new(body)).map_err(io::Error::other)?;
    let stream = timeout(CONNECT_TIMEOUT, link::connect(address, key, HTTP)).await??;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    let answer = async move {
        let (head, body) =
            sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
        let body = Limited::new(body, MAX_ANSWER).collect().await.map_err(io::Error::other)?;
        Ok((head.status, body.to_bytes()))
    };
    timeout(patience, async { tokio::join!(answer, connection).0 }).await?
}
