//! The stages of [`open`](crate::open), for the fuzz targets. Nothing here checks a seal, so
//! nothing here attests.

use aws_lc_rs::digest;
use bytes::Bytes;

use super::{
    client::ClientCheck,
    handshake::{self, Handshake},
    server::ServerCheck,
};
use crate::{
    Anchors, Error, Event, Opening, Request, frame,
    record::{Records, Secret, Suite},
    request::server_name,
};

/// Reads a handshake with `host`.
pub fn read_handshake(
    mut client: Records,
    mut server: Records,
    host: &str,
    opening: &Opening,
) -> Result<(), Error> {
    handshake::read(&mut client, &mut server, &server_name(host)?, opening)?;
    Ok(())
}

/// Checks the bodies of a Certificate and a CertificateVerify message, as if a valid Finished had
/// followed them.
pub fn authenticate(
    anchors: &Anchors,
    host: &str,
    unix_seconds: u64,
    messages: [&[u8]; 2],
) -> Result<usize, Error> {
    let [certificate, certificate_verify] =
        messages.map(|body| Bytes::from([&[0; 4], body].concat()));
    let signed_transcript =
        digest::digest(&digest::SHA256, b"a transcript that no server has signed");
    let handshake =
        Handshake { suite: Suite::Aes128Gcm, certificate, certificate_verify, signed_transcript };
    handshake.authenticate(anchors, &server_name(host)?, unix_seconds)
}

/// Reads the client's records after the handshake, with `secret` for its first epoch and for its
/// body's. Returns whether the request is complete.
pub fn read_request(
    mut records: Records,
    request: &Request,
    secret: &Secret,
) -> Result<bool, Error> {
    let ping = frame::binding_ping(secret, &request.body);
    let mut check =
        ClientCheck::new(request, request.head()?, secret.cipher(), secret.clone(), ping);
    records.try_for_each(|record| check.read(&record))?;
    Ok(check.is_complete())
}

/// Reads a whole response, which must echo `ping`.
pub fn read_response(
    mut records: Records,
    secret: &Secret,
    ping: [u8; 8],
) -> Result<Vec<Event>, Error> {
    let mut check = ServerCheck::new(&http::Method::POST, secret.clone(), ping);
    records.try_for_each(|record| check.read(&record))?;
    check.finish()?;
    Ok(check.take_events())
}
