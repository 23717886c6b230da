//! Replays a recorded TLS 1.3 handshake (RFC 8446, section 4).

use aws_lc_rs::digest::{self, Digest};
use bytes::{Bytes, BytesMut};
use rustls_pki_types::{CertificateDer, ServerName};

use super::hello;
use crate::{
    Anchors, Error,
    HandshakeFault::{self, Malformed},
    Opening, anchors,
    codec::Cursor,
    record::{self, CHANGE_CIPHER_SPEC, Cipher, HANDSHAKE, Records, Secret, Suite},
};

const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
const ENCRYPTED_EXTENSIONS: u8 = 8;
const CERTIFICATE: u8 = 11;
const CERTIFICATE_REQUEST: u8 = 13;
const CERTIFICATE_VERIFY: u8 = 15;
const FINISHED: u8 = 20;
const MESSAGE_HASH: u8 = 254;

const NO_CERTIFICATE: &[u8] = &[CERTIFICATE, 0, 0, 4, 0, 0, 0, 0];
const MESSAGE_HEADER: usize = 4;
/// For each direction's records.
pub(crate) const MAX_HANDSHAKE: usize = 64 << 10;

/// A well-formed handshake whose server is not yet authenticated.
pub(crate) struct Handshake {
    pub suite: Suite,
    pub(super) certificate: Bytes,
    pub(super) certificate_verify: Bytes,
    pub(super) signed_transcript: Digest,
}

/// Reads a handshake off the front of both directions, and checks all of it but the server's
/// identity.
pub(crate) fn read(
    client: &mut Records,
    server: &mut Records,
    name: &ServerName,
    opening: &Opening,
) -> Result<Handshake, HandshakeFault> {
    let (mut client, mut server) = (Messages::new(client, true), Messages::new(server, false));
    let (suite, mut transcript) = read_hellos(&mut client, &mut server, name)?;
    let hash = |transcript: &digest::Context| transcript.clone().finish();
    let client_secret = client.start_encryption(suite, &opening.client_handshake)?;
    let server_secret = server.start_encryption(suite, &opening.server_handshake)?;

    let extensions = server.expect(ENCRYPTED_EXTENSIONS, "EncryptedExtensions")?;
    hello::check_encrypted_extensions(&extensions[MESSAGE_HEADER..])?;
    transcript.update(&extensions);
    let certificate_requested = server.peek()? == CERTIFICATE_REQUEST;
    if certificate_requested {
        transcript.update(&server.expect(CERTIFICATE_REQUEST, "CertificateRequest")?);
    }
    let certificate = server.expect(CERTIFICATE, "Certificate")?;
    transcript.update(&certificate);
    let signed_transcript = hash(&transcript);
    let certificate_verify = server.expect(CERTIFICATE_VERIFY, "CertificateVerify")?;
    transcript.update(&certificate_verify);
    let finished = server.finish(&server_secret, hash(&transcript))?;
    transcript.update(&finished);

    if certificate_requested {
        if client.expect(CERTIFICATE, "client certificate")? != NO_CERTIFICATE {
            return Err(Malformed("client certificate"));
        }
        transcript.update(NO_CERTIFICATE);
    }
    client.finish(&client_secret, hash(&transcript))?;
    Ok(Handshake { suite, certificate, certificate_verify, signed_transcript })
}

/// Returns the suite, and the transcript up to the last ServerHello.
fn read_hellos(
    client: &mut Messages,
    server: &mut Messages,
    name: &ServerName,
) -> Result<(Suite, digest::Context), HandshakeFault> {
    let mut round = || {
        let client_hello = client.expect(CLIENT_HELLO, "ClientHello")?;
        hello::check_client_hello(&client_hello[MESSAGE_HEADER..], name)?;
        let server_hello = server.expect(SERVER_HELLO, "ServerHello")?;
        let chosen = hello::read_server_hello(&server_hello[MESSAGE_HEADER..])?;
        client.expect_record_end().and(server.expect_record_end())?;
        Ok((client_hello, server_hello, chosen))
    };
    let (mut client_hello, mut server_hello, chosen) = round()?;
    let hash = chosen.suite.hash();
    let mut transcript = digest::Context::new(hash);
    if chosen.is_retry {
        transcript.update(&[MESSAGE_HASH, 0, 0, hash.output_len() as u8]);
        transcript.update(digest::digest(hash, &client_hello).as_ref());
        transcript.update(&server_hello);
        let second;
        (client_hello, server_hello, second) = round()?;
        if second.is_retry || second.suite != chosen.suite {
            return Err(Malformed("ServerHello"));
        }
    }
    transcript.update(&client_hello);
    transcript.update(&server_hello);
    Ok((chosen.suite, transcript))
}

impl Handshake {
    /// Checks that the server was `name` at the given time, and returns the index of the root that
    /// says so.
    pub fn authenticate(
        &self,
        anchors: &Anchors,
        name: &ServerName,
        unix_seconds: u64,
    ) -> Result<usize, Error> {
        let chain = self.chain().ok_or(Malformed("Certificate"))?;
        let (leaf, intermediates) = chain.split_first().ok_or(Malformed("Certificate"))?;
        let root = anchors.verify_chain(leaf, intermediates, name, unix_seconds)?;

        let mut cursor = Cursor(&self.certificate_verify[MESSAGE_HEADER..]);
        let (Some(scheme), Some(signature), Some(())) =
            (cursor.u16(), cursor.field(2), cursor.end())
        else {
            return Err(Malformed("CertificateVerify").into());
        };
        let signed = [
            &[b' '; 64][..],
            b"TLS 1.3, server CertificateVerify\0",
            self.signed_transcript.as_ref(),
        ]
        .concat();
        anchors::verify_handshake_signature(leaf, scheme.into(), &signed, signature)?;
        Ok(root)
    }

    fn chain(&self) -> Option<Vec<CertificateDer<'_>>> {
        let mut cursor = Cursor(&self.certificate[MESSAGE_HEADER..]);
        let (_context, mut entries) = (cursor.field(1)?, Cursor(cursor.field(3)?));
        let mut chain = Vec::new();
        while !entries.is_empty() {
            let (certificate, _extensions) = (entries.field(3)?, entries.field(2)?);
            chain.push(certificate.into());
        }
        cursor.end().map(|()| chain)
    }
}

/// One direction's handshake messages, each with its header.
struct Messages<'a> {
    records: &'a mut Records,
    is_client: bool,
    cipher: Option<Cipher>,
    buffer: BytesMut,
    consumed: usize,
    seen_change_cipher_spec: bool,
}

impl<'a> Messages<'a> {
    fn new(records: &'a mut Records, is_client: bool) -> Self {
        Self {
            records,
            is_client,
            cipher: None,
            buffer: BytesMut::new(),
            consumed: 0,
            seen_change_cipher_spec: false,
        }
    }

    fn start_encryption(&mut self, suite: Suite, secret: &[u8]) -> Result<Secret, HandshakeFault> {
        let secret = Secret::new(suite, secret).ok_or(HandshakeFault::Opening)?;
        self.cipher = Some(secret.cipher());
        Ok(secret)
    }

    /// The type of the next message.
    fn peek(&mut self) -> Result<u8, HandshakeFault> {
        self.fill(1).map(|()| self.buffer[0])
    }

    fn expect(&mut self, kind: u8, name: &'static str) -> Result<Bytes, HandshakeFault> {
        if self.peek()? != kind {
            return Err(Malformed(name));
        }
        self.fill(MESSAGE_HEADER)?;
        let length = MESSAGE_HEADER + Cursor(&self.buffer[1..]).length(3).ok_or(Malformed(name))?;
        self.fill(length)?;
        Ok(self.buffer.split_to(length).freeze())
    }

    fn finish(&mut self, secret: &Secret, transcript: Digest) -> Result<Bytes, HandshakeFault> {
        let finished = self.expect(FINISHED, "Finished")?;
        if finished[MESSAGE_HEADER..] != *secret.finished(transcript.as_ref()).as_ref() {
            return Err(HandshakeFault::Finished);
        }
        self.expect_record_end().map(|()| finished)
    }

    fn expect_record_end(&self) -> Result<(), HandshakeFault> {
        if self.buffer.is_empty() { Ok(()) } else { Err(Malformed("record")) }
    }

    fn fill(&mut self, length: usize) -> Result<(), HandshakeFault> {
        while self.buffer.len() < length {
            let record = self.records.next().ok_or(HandshakeFault::Incomplete)?;
            let is_first = self.consumed == 0;
            self.consumed += record.len();
            if self.consumed > MAX_HANDSHAKE {
                return Err(HandshakeFault::TooLong);
            }
            match (&record[..], &mut self.cipher) {
                ([CHANGE_CIPHER_SPEC, 3, 3, 0, 1, 1], _)
                    if !is_first && !self.seen_change_cipher_spec =>
                {
                    self.seen_change_cipher_spec = true;
                }
                ([HANDSHAKE, 3, 1 | 3, _, _, _, ..], None) => {
                    self.buffer.extend_from_slice(&record[record::HEADER..])
                }
                (_, None) => return Err(Malformed("record")),
                (_, Some(cipher)) => {
                    let plaintext = cipher.decrypt(&record).ok_or(HandshakeFault::Undecryptable)?;
                    if plaintext.kind != HANDSHAKE
                        || plaintext.content.is_empty()
                        || (self.is_client && plaintext.padded)
                    {
                        return Err(Malformed("record"));
                    }
                    self.buffer.unsplit(plaintext.content);
                }
            }
        }
        Ok(())
    }
}
