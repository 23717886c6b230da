//! Link messages, seals and openings have exactly one encoding each, and any request is either
//! written or refused.

#![no_main]

use bytes::BytesMut;
use earnest_leg::{CredentialShape, Opening, Request, SealKey, SignedSeal, link::Message};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut unread, mut written) = (BytesMut::from(input), BytesMut::new());
    while let Ok(Some(message)) = Message::decode(&mut unread) {
        message.encode(&mut written);
    }
    assert!(input.starts_with(&written));
    assert!(SignedSeal::from_bytes(input).ok().is_none_or(|seal| seal.to_bytes() == input));
    assert!(Opening::from_bytes(input).ok().is_none_or(|opening| opening.to_bytes() == input));

    let Ok(text) = str::from_utf8(input) else { return };
    assert!(
        text.parse::<SealKey>().ok().is_none_or(|key| key.to_string().eq_ignore_ascii_case(text))
    );
    let [host, path, name, value, header, prefix, length] = text.split('|').collect::<Vec<_>>()[..]
    else {
        return;
    };
    let shape = |length| CredentialShape { header: header.into(), prefix: prefix.into(), length };
    let request = Request {
        method: Default::default(),
        host: host.into(),
        port: 443,
        path: path.into(),
        headers: vec![(name.into(), value.into())],
        body: Default::default(),
        credential: length.parse().ok().map(shape),
        binding: String::new(),
    };
    assert!(
        request.check().is_err()
            || ![host, path, name, value].concat().contains(['\r', '\n', '\0'])
    );
});
