//! The vectors as they stand.

use earnest_leg::{CHECKS, Leg, Opening, SignedSeal, open};
use serde_json::json;

use crate::vector::Vector;

#[test]
fn each_gives_its_recorded_result_and_digest() {
    let vectors = Vector::all();
    assert_eq!(vectors.len(), 8);
    for vector in vectors {
        let found = match open(&vector.anchors(&[]), &vector.request, &vector.leg) {
            Ok(response) => {
                let (status, headers, body) = (response.status, response.headers, response.body);
                json!({ "response": { "status": status, "headers": headers, "body": str::from_utf8(&body).unwrap() } })
            }
            Err(error) => {
                assert!(CHECKS.contains(&error.check()));
                json!({ "failure": { "check": error.check(), "message": error.to_string() } })
            }
        };
        assert_eq!(found, vector.json["expected"]);
        assert_eq!(hex::encode(vector.leg.digest()), vector.json["digest"]);
        assert_eq!(json!(vector.leg), vector.json["leg"]);
    }
}

#[test]
fn binary_forms_are_read_back_whole_or_not_at_all() {
    let Leg { opening, seal, .. } = Vector::named("plain").leg;
    let (opening_bytes, seal_bytes) = (opening.to_bytes(), seal.to_bytes());
    assert_eq!(Opening::from_bytes(&opening_bytes), Ok(opening));
    assert_eq!(SignedSeal::from_bytes(&seal_bytes), Ok(seal));
    let other_lengths = |bytes: Vec<u8>| {
        let longer = [&bytes[..], &[0]].concat();
        (0..bytes.len()).map(move |length| bytes[..length].to_vec()).chain([longer])
    };
    assert!(other_lengths(opening_bytes).all(|bytes| Opening::from_bytes(&bytes).is_err()));
    assert!(other_lengths(seal_bytes).all(|bytes| SignedSeal::from_bytes(&bytes).is_err()));
}

#[test]
fn the_digest_tells_where_one_direction_ends() {
    let leg = Vector::named("plain").leg;
    let (client, server) =
        ([&leg.client[..], &leg.server[..1]].concat().into(), leg.server.slice(1..));
    assert_ne!(Leg { client, server, ..leg.clone() }.digest(), leg.digest());
}

#[test]
fn folding_leaves_out_the_body_and_loses_nothing() {
    let Vector { leg, request, .. } = Vector::named("plain");
    let folded = leg.fold(&request.body);
    // The frame's header, the content type and the tag go with it.
    assert_eq!(leg.client.len() - folded.client.len(), request.body.len() + 9 + 1 + 16);
    assert_eq!(folded.unfold(&request.body).as_ref(), Some(&leg));
    assert_eq!(folded.unfold(&request.body[1..]), None);
    assert_eq!(leg.fold(&vec![b'x'; request.body.len()]), leg);
}
