//! Keeps other sites' pages away from the buyer's own endpoints.

use std::net::IpAddr;

use axum::{
    extract::Request,
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::Next,
    response::Response,
};
use earnest_service::OWN_PATHS;

use super::Responder;

pub(super) async fn refuse_others(request: Request, next: Next) -> Response {
    let path = request.uri().path();
    if path.starts_with(OWN_PATHS) && is_foreign(request.headers()) {
        let message = "only the buyer's own pages may ask this";
        return Responder::of(path).problem(StatusCode::FORBIDDEN, "permission_error", message);
    }
    next.run(request).await
}

/// Whether a browser says that another site asks. Other clients send neither header.
fn is_foreign(headers: &HeaderMap) -> bool {
    let value = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = value(header::HOST.as_str()).unwrap_or_default();
    // A site can point its own name at loopback, and would then be its own origin here.
    let is_own = |origin: &str| origin.strip_prefix("http://") == Some(host) && is_loopback(host);
    value(header::ORIGIN.as_str()).is_some_and(|origin| !is_own(origin))
        || value("sec-fetch-site").is_some_and(|site| !["same-origin", "none"].contains(&site))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
