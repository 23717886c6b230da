//! Keeps a credential that the upstream quotes from reaching the buyer.
//!
//! Only the whole credential counts. If part of it did, a buyer could have guesses echoed and learn
//! it piece by piece.

use bytes::Bytes;
use memchr::memmem;

use crate::{Credential, UpstreamReply, response::Headers};

const WITHHELD: &[u8] =
    br#"{"error":{"type":"upstream_error","message":"The upstream refused the request. Its message is withheld."}}"#;

/// Looks for the credential in a stream, however the stream is cut.
pub(super) struct Watch {
    credential: Option<Credential>,
    /// The stream's last bytes, one fewer than the credential has.
    tail: Vec<u8>,
    seen: bool,
}

impl Watch {
    pub fn new(credential: Option<&Credential>) -> Self {
        Self { credential: credential.cloned(), tail: Vec::new(), seen: false }
    }

    pub fn seen(&self) -> bool {
        self.seen
    }

    /// Looks in the stream's next bytes.
    pub fn feed(&mut self, bytes: &[u8]) {
        let Some(credential) = &self.credential else { return };
        let keep = credential.expose().len() - 1;
        self.tail.extend(&bytes[..keep.min(bytes.len())]);
        self.seen |= self.is_in(&self.tail) || self.is_in(bytes);
        if bytes.len() > keep {
            self.tail.extend(&bytes[bytes.len() - keep..]);
        }
        self.tail.drain(..self.tail.len().saturating_sub(keep));
    }

    /// Looks in headers, which are no part of the stream.
    pub fn inspect(&mut self, headers: &Headers) {
        self.seen |= headers.iter().any(|header| self.is_in_header(header));
    }

    /// An upstream's error, made safe to pass on. `body` is `None` if it did not arrive whole.
    pub fn scrub(&self, status: u16, mut headers: Headers, body: Option<Bytes>) -> UpstreamReply {
        // A refusal often quotes part of the key, and a compressed body cannot be searched.
        let opaque = matches!(status, 401 | 403)
            || headers.iter().any(|(name, _)| name == "content-encoding");
        let body = body.filter(|body| self.credential.is_none() || !(opaque || self.is_in(body)));
        headers.retain(|header| header.0 != "content-length" && !self.is_in_header(header));
        if body.is_none() {
            headers.retain(|(name, _)| !name.starts_with("content-") && name != "www-authenticate");
            headers.push(("content-type".into(), "application/json".into()));
        }
        UpstreamReply::Unattested {
            status,
            headers,
            body: body.unwrap_or(Bytes::from_static(WITHHELD)),
        }
    }

    fn is_in_header(&self, (name, value): &(String, String)) -> bool {
        self.is_in(name.as_bytes()) || self.is_in(value.as_bytes())
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        self.credential
            .as_ref()
            .is_some_and(|credential| memmem::find(bytes, credential.expose()).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_sees_exactly_the_streams_that_hold_the_credential_however_they_are_cut() {
        let credential = Credential::new("aab".into()).unwrap();
        for letters in 0..1 << 7 {
            let stream: Vec<_> =
                (0..7).map(|place| if letters >> place & 1 == 0 { b'a' } else { b'b' }).collect();
            for (first, second) in
                (0..=7).flat_map(|first| (first..=7).map(move |second| (first, second)))
            {
                let mut watch = Watch::new(Some(&credential));
                [&stream[..first], &stream[first..second], &stream[second..]]
                    .into_iter()
                    .for_each(|part| watch.feed(part));
                assert_eq!(watch.seen(), stream.windows(3).any(|window| window == b"aab"));
            }
        }
    }
}
