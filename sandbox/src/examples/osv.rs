//! A simulated advisory database, with the shape of OSV's `POST /v1/query`.

use axum::Json;
use earnest_signed::digest::sha256;
use serde_json::{Value, json};

/// The first byte of a version's hash is below this if it has an advisory.
const VULNERABLE: u8 = 32;

/// Makes up an advisory for about one version in eight. Like OSV, it gives `{}` for the others.
pub(crate) async fn query(Json(query): Json<Value>) -> Json<Value> {
    let hash = sha256(format!("{}@{}", query["package"]["name"], query["version"]));
    if hash[0] >= VULNERABLE {
        return Json(json!({}));
    }
    let id = format!("SIM-{:05}", u16::from_be_bytes([hash[1], hash[2]]));
    let affected = [json!({"package": query["package"], "versions": [query["version"]]})];
    Json(json!({"vulns": [{"id": id, "summary": "A simulated advisory.", "affected": affected}]}))
}
