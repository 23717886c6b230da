//! A purchase's request and graph, for display. Whether they are true is the report's to say.

use earnest_evidence::dispute::{Bundle, Claim};
use earnest_harness::{Purchase, ReceiptFile, SignedManifest, manifest::Document};
use serde_json::{Value, json};

/// The most of a request's body that is shown.
const MAX_BODY_BYTES: usize = 256 << 10;

/// Describes the purchase in a receipt's file, or in a bundle about one receipt.
pub fn describe(text: &str) -> Option<Value> {
    let (manifest, Purchase { call, legs, .. }) = read(text)?;
    let document = Document::parse(&manifest.text).ok()?;
    let nodes = document.route(&call.method, &call.path).map(|route| document.outline(route));
    let shown = &call.body[..call.body.len().min(MAX_BODY_BYTES)];
    Some(json!({
        "method": call.method,
        "path": call.path,
        "body": String::from_utf8_lossy(shown),
        "bytes": call.body.len(),
        "sealed_at_ms": legs.values().map(|leg| leg.seal.seal.sealed_at_ms).max(),
        "nodes": nodes.unwrap_or_default(),
    }))
}

fn read(text: &str) -> Option<(SignedManifest, Purchase)> {
    if let Ok(ReceiptFile { manifest, purchase, .. }) = serde_json::from_str(text) {
        return Some((manifest, purchase));
    }
    match serde_json::from_str(text) {
        Ok(Bundle { manifest, claim: Claim::Receipt(purchase), .. }) => Some((manifest, *purchase)),
        _ => None,
    }
}
