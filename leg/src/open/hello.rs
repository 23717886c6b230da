//! The handshake messages that negotiate: both hellos and EncryptedExtensions.

use std::collections::BTreeMap;

use rustls_pki_types::ServerName;

use crate::{
    HandshakeFault::{self, Malformed},
    codec::Cursor,
    record::Suite,
};

const SERVER_NAME: u16 = 0;
const ALPN: u16 = 16;
const SUPPORTED_VERSIONS: u16 = 43;
const COOKIE: u16 = 44;
const KEY_SHARE: u16 = 51;

/// The others are status_request, supported_groups, ec_point_formats, signature_algorithms,
/// extended_master_secret and psk_key_exchange_modes. Above all, this leaves out resumption, early
/// data and an encrypted inner hello.
const CLIENT_EXTENSIONS: &[u16] =
    &[SERVER_NAME, 5, 10, 11, 13, ALPN, 23, SUPPORTED_VERSIONS, COOKIE, 45, KEY_SHARE];
const SERVER_EXTENSIONS: &[u16] = &[SUPPORTED_VERSIONS, COOKIE, KEY_SHARE];

const ONLY_H2: &[u8] = b"\0\x03\x02h2";

/// The random value that marks a ServerHello as a HelloRetryRequest.
const RETRY: [u8; 32] = *b"\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91\
    \xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c";

pub(super) fn check_client_hello(body: &[u8], name: &ServerName) -> Result<(), HandshakeFault> {
    let mut cursor = Cursor(body);
    let mut parse = || {
        let (_version_and_random, _session, _suites) =
            (cursor.take(34)?, cursor.field(1)?, cursor.field(2)?);
        let uncompressed = cursor.field(1)? == [0];
        Extensions::read(cursor.0).filter(|_| uncompressed)
    };
    let extensions = parse().ok_or(Malformed("ClientHello"))?;
    extensions.allow_only(CLIENT_EXTENSIONS)?;

    let expected = match name {
        ServerName::DnsName(name) => {
            let (name, length) = (name.as_ref().as_bytes(), name.as_ref().len() as u16);
            Some([&(length + 3).to_be_bytes()[..], &[0], &length.to_be_bytes(), name].concat())
        }
        _ => None,
    };
    if extensions.get(SERVER_NAME) != expected.as_deref() {
        return Err(HandshakeFault::ServerName);
    }
    extensions.require_h2()
}

pub(super) struct ServerHello {
    pub suite: Suite,
    pub is_retry: bool,
}

pub(super) fn read_server_hello(body: &[u8]) -> Result<ServerHello, HandshakeFault> {
    let mut cursor = Cursor(body);
    let mut parse = || {
        let (_version, random, _session) = (cursor.u16()?, cursor.array()?, cursor.field(1)?);
        let (suite, _compression) = (cursor.u16()?, cursor.u8()?);
        Some((random == RETRY, suite, Extensions::read(cursor.0)?))
    };
    let (is_retry, suite, extensions) = parse().ok_or(Malformed("ServerHello"))?;
    let suite =
        Suite::from_id(suite).filter(|_| extensions.get(SUPPORTED_VERSIONS) == Some(&[3, 4]));
    let suite = suite.ok_or(HandshakeFault::Version)?;
    extensions.allow_only(SERVER_EXTENSIONS)?;
    Ok(ServerHello { suite, is_retry })
}

pub(super) fn check_encrypted_extensions(body: &[u8]) -> Result<(), HandshakeFault> {
    Extensions::read(body).ok_or(Malformed("EncryptedExtensions"))?.require_h2()
}

struct Extensions<'a>(BTreeMap<u16, &'a [u8]>);

impl<'a> Extensions<'a> {
    /// Reads a list that fills `bytes` and repeats no extension.
    fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut outer = Cursor(bytes);
        let mut list = Cursor(outer.field(2)?);
        let mut extensions = BTreeMap::new();
        while !list.is_empty() {
            if extensions.insert(list.u16()?, list.field(2)?).is_some() {
                return None;
            }
        }
        outer.end().map(|()| Self(extensions))
    }

    fn get(&self, kind: u16) -> Option<&'a [u8]> {
        self.0.get(&kind).copied()
    }

    fn allow_only(&self, allowed: &[u16]) -> Result<(), HandshakeFault> {
        self.0
            .keys()
            .find(|kind| !allowed.contains(kind))
            .map_or(Ok(()), |&kind| Err(HandshakeFault::Extension(kind)))
    }

    fn require_h2(&self) -> Result<(), HandshakeFault> {
        if self.get(ALPN) == Some(ONLY_H2) { Ok(()) } else { Err(HandshakeFault::Protocol) }
    }
}
