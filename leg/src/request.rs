//! A request, and the one way to write it.

use std::{fmt, net::Ipv6Addr};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use loona_hpack::encoder::encode_integer;
use rustls_pki_types::ServerName;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Error, RequestFault, RequestFault::Unsendable, frame};

/// The longest body that a request may have.
pub const MAX_REQUEST_BODY: usize = 32 << 20;
/// The header that carries [`Request::binding`].
const BINDING_HEADER: &str = "earnest-binding";

/// The header block must fit one frame and one record.
const MAX_HEADER_BLOCK: usize = 16_000;

/// Headers that the leg writes itself, that HTTP/2 forbids, or that would hide an echoed credential
/// by compression.
const RESERVED_HEADERS: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-length",
    BINDING_HEADER,
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// All that is public about a call. Prover and verifier each build it, and must agree to the byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The method.
    pub method: Method,
    /// A lowercase DNS name, or an IP address without brackets.
    pub host: String,
    /// The port.
    pub port: u16,
    /// The path, with its query.
    pub path: String,
    /// The headers, in order, without `content-length` or the credential's.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Bytes,
    /// Where the hidden credential goes, if there is one.
    pub credential: Option<CredentialShape>,
    /// What the call is for. It is sent as a header, so the leg serves no other purpose.
    pub binding: String,
}

/// All that is public about a credential.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialShape {
    /// The header's name, such as `authorization`.
    pub header: String,
    /// The public start of its value, such as `Bearer `.
    pub prefix: String,
    /// How many hidden bytes follow the prefix.
    pub length: usize,
}

/// A secret such as an API key. It is wiped when dropped, and never printed.
#[derive(Clone)]
pub struct Credential(Zeroizing<String>);

impl Credential {
    /// Accepts what a header can hold: printable ASCII, with no space at either end.
    pub fn new(secret: String) -> Result<Self, Error> {
        let secret = Zeroizing::new(secret);
        if secret.is_empty()
            || secret.trim() != *secret
            || !secret.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        {
            return Err(Unsendable(
                "a credential must be printable ASCII, with no space at either end",
            )
            .into());
        }
        Ok(Self(secret))
    }

    /// The shape of this credential when it follows `prefix` in `header`.
    pub fn shape(&self, header: &str, prefix: &str) -> CredentialShape {
        CredentialShape { header: header.into(), prefix: prefix.into(), length: self.0.len() }
    }

    pub(crate) fn expose(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Credential(..)")
    }
}

impl Request {
    /// Checks that the request can be sent, as proving and opening both do.
    pub fn check(&self) -> Result<(), Error> {
        server_name(&self.host)?;
        self.head()?;
        Ok(())
    }

    /// The content of the client's second record: the SETTINGS ACK, then HEADERS up to the
    /// credential's hidden bytes.
    pub(crate) fn head(&self) -> Result<Vec<u8>, RequestFault> {
        if self.body.len() > MAX_REQUEST_BODY {
            return Err(Unsendable("the body is longer than 32 MiB"));
        }
        if !self.path.starts_with('/')
            || !self.path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#')
        {
            return Err(Unsendable(
                "the path must start with a slash and be printable ASCII, with no fragment",
            ));
        }

        // The block opens by sizing the server's dynamic table to zero, so that nothing in it can
        // be recalled.
        let mut block = Block(vec![0x20]);
        block.field(":method", self.method.as_str(), 0)?;
        block.field(":scheme", "https", 0)?;
        block.field(":authority", &self.authority(), 0)?;
        block.field(":path", &self.path, 0)?;
        let credential_name =
            self.credential.as_ref().map(|shape| header_name(&shape.header)).transpose()?;
        for (name, value) in &self.headers {
            let name = header_name(name)?;
            if credential_name.as_ref() == Some(&name) {
                return Err(Unsendable("a header has the credential's name"));
            }
            block.field(name.as_str(), value, 0)?;
        }
        block.field("content-length", &self.body.len().to_string(), 0)?;
        block.field(BINDING_HEADER, &self.binding, 0)?;
        let mut hidden = 0;
        if let Some((shape, name)) = self.credential.as_ref().zip(credential_name) {
            if shape.length == 0 {
                return Err(Unsendable("the credential is empty"));
            }
            hidden = shape.length;
            block.field(name.as_str(), &shape.prefix, hidden)?;
        }

        let header = frame::header(
            block.0.len() + hidden,
            frame::HEADERS,
            frame::END_HEADERS,
            frame::STREAM,
        );
        Ok([&frame::SETTINGS_ACK[..], &header, &block.0].concat())
    }

    fn authority(&self) -> String {
        let host = if self.host.parse::<Ipv6Addr>().is_ok() {
            format!("[{}]", self.host)
        } else {
            self.host.clone()
        };
        if self.port == 443 { host } else { format!("{host}:{}", self.port) }
    }
}

/// Whether `host` is spelled as a [`Request`] needs it.
pub fn is_host(host: &str) -> bool {
    server_name(host).is_ok()
}

/// Parses a host, which has one spelling so that the seal, the SNI and `:authority` can be
/// compared.
pub(crate) fn server_name(host: &str) -> Result<ServerName<'static>, RequestFault> {
    let canonical = !host.ends_with('.') && !host.bytes().any(|byte| byte.is_ascii_uppercase());
    let name = ServerName::try_from(host.to_owned()).ok().filter(|_| canonical);
    name.ok_or(Unsendable("the host must be a lowercase DNS name or an IP address"))
}

fn header_name(name: &str) -> Result<HeaderName, RequestFault> {
    let name = HeaderName::from_bytes(name.as_bytes())
        .map_err(|_| Unsendable("a header's name is invalid"))?;
    if RESERVED_HEADERS.contains(&name.as_str()) {
        return Err(Unsendable("a header is one that a leg reserves"));
    }
    Ok(name)
}

/// An HPACK block of never-indexed literals without Huffman coding (RFC 7541, section 6.2.3).
struct Block(Vec<u8>);

impl Block {
    /// Appends a field whose value goes on for `hidden` more bytes.
    fn field(&mut self, name: &str, value: &str, hidden: usize) -> Result<(), RequestFault> {
        let blank = [' ', '\t'];
        if HeaderValue::from_str(value).is_err()
            || value.starts_with(blank)
            || (hidden == 0 && value.ends_with(blank))
        {
            return Err(Unsendable(
                "a header's value has a control character, or a space at one end",
            ));
        }
        self.0.push(0x10);
        self.0.extend(encode_integer(name.len(), 7));
        self.0.extend(name.as_bytes());
        self.0.extend(encode_integer(value.len().saturating_add(hidden), 7));
        self.0.extend(value.as_bytes());
        if self.0.len().saturating_add(hidden) > MAX_HEADER_BLOCK {
            return Err(Unsendable("the headers are longer than 16,000 bytes"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
