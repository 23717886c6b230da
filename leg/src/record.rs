//! TLS 1.3 records and their keys (RFC 8446, sections 5 and 7).
//!
//! A TLS library neither lets its caller choose where records end nor decrypts a recorded
//! connection. Legs need both.

use aws_lc_rs::{aead, digest, hkdf, hmac};
use bytes::{BufMut, Bytes, BytesMut};
use zeroize::Zeroizing;

/// The content type of the record that only middleboxes read.
pub const CHANGE_CIPHER_SPEC: u8 = 20;
/// The content type of alerts.
pub const ALERT: u8 = 21;
/// The content type of handshake messages.
pub const HANDSHAKE: u8 = 22;
/// The content type of application data, and the outer type of every encrypted record.
pub const APPLICATION_DATA: u8 = 23;
/// A KeyUpdate message that asks for no update in return.
pub const KEY_UPDATE: [u8; 5] = [24, 0, 0, 1, 0];

pub(crate) const MAX_PLAINTEXT: usize = 1 << 14;
pub(crate) const HEADER: usize = 5;
const TAG: usize = 16;
/// What a record adds to its content, if it has no padding.
pub(crate) const OVERHEAD: usize = HEADER + 1 + TAG;

/// A TLS 1.3 cipher suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    /// `TLS_AES_128_GCM_SHA256`
    Aes128Gcm,
    /// `TLS_AES_256_GCM_SHA384`
    Aes256Gcm,
    /// `TLS_CHACHA20_POLY1305_SHA256`
    ChaCha20Poly1305,
}

impl Suite {
    /// Every suite that a leg may use.
    pub const ALL: [Self; 3] = [Self::Aes128Gcm, Self::Aes256Gcm, Self::ChaCha20Poly1305];

    /// The suite with this code point.
    pub fn from_id(id: u16) -> Option<Self> {
        match id {
            0x1301 => Some(Self::Aes128Gcm),
            0x1302 => Some(Self::Aes256Gcm),
            0x1303 => Some(Self::ChaCha20Poly1305),
            _ => None,
        }
    }

    pub(crate) fn hash(self) -> &'static digest::Algorithm {
        self.hkdf().hmac_algorithm().digest_algorithm()
    }

    fn hkdf(self) -> hkdf::Algorithm {
        if self == Self::Aes256Gcm { hkdf::HKDF_SHA384 } else { hkdf::HKDF_SHA256 }
    }

    fn aead(self) -> &'static aead::Algorithm {
        match self {
            Self::Aes128Gcm => &aead::AES_128_GCM,
            Self::Aes256Gcm => &aead::AES_256_GCM,
            Self::ChaCha20Poly1305 => &aead::CHACHA20_POLY1305,
        }
    }
}

/// The traffic secret of one direction and epoch.
#[derive(Clone)]
pub struct Secret {
    suite: Suite,
    bytes: Zeroizing<Vec<u8>>,
}

impl Secret {
    /// `None` unless the secret is as long as the suite's hash.
    pub fn new(suite: Suite, bytes: &[u8]) -> Option<Self> {
        (bytes.len() == suite.hash().output_len())
            .then(|| Self { suite, bytes: bytes.to_vec().into() })
    }

    /// The suite that it is for.
    pub fn suite(&self) -> Suite {
        self.suite
    }

    /// The secret itself.
    pub fn expose(&self) -> &[u8] {
        &self.bytes
    }

    /// The secret that a KeyUpdate leads to. It reveals nothing of this one.
    pub fn next(&self) -> Self {
        Self { suite: self.suite, bytes: self.expand("traffic upd", self.bytes.len()) }
    }

    /// The epoch's key and IV.
    pub fn key_and_iv(&self) -> (Zeroizing<Vec<u8>>, Zeroizing<Vec<u8>>) {
        (self.expand("key", self.suite.aead().key_len()), self.expand("iv", aead::NONCE_LEN))
    }

    /// The epoch's cipher, at its first record.
    pub fn cipher(&self) -> Cipher {
        let (key, iv) = self.key_and_iv();
        Cipher::new(self.suite, &key, &iv).expect("the key and IV were made for this suite")
    }

    /// The body of the Finished message that follows a transcript with this hash.
    pub(crate) fn finished(&self, transcript_hash: &[u8]) -> hmac::Tag {
        let key = hmac::Key::new(
            self.suite.hkdf().hmac_algorithm(),
            &self.expand("finished", self.bytes.len()),
        );
        hmac::sign(&key, transcript_hash)
    }

    /// HKDF-Expand-Label with an empty context.
    fn expand(&self, label: &str, length: usize) -> Zeroizing<Vec<u8>> {
        struct Length(usize);
        impl hkdf::KeyType for Length {
            fn len(&self) -> usize {
                self.0
            }
        }
        let info: [&[u8]; 4] =
            [&[0, length as u8, 6 + label.len() as u8], b"tls13 ", label.as_bytes(), &[0]];
        let mut out = Zeroizing::new(vec![0; length]);
        hkdf::Prk::new_less_safe(self.suite.hkdf(), &self.bytes)
            .expand(&info, Length(length))
            .and_then(|material| material.fill(&mut out))
            .expect("HKDF can give one hash of output");
        out
    }
}

/// Encrypts or decrypts the records of one direction and epoch, in order.
pub struct Cipher {
    key: aead::LessSafeKey,
    iv: [u8; aead::NONCE_LEN],
    sequence: u64,
}

/// A decrypted record.
pub struct Plaintext {
    /// Its content type.
    pub kind: u8,
    /// Its content.
    pub content: BytesMut,
    /// Whether zeros followed the content type.
    pub padded: bool,
}

impl Plaintext {
    /// Whether the record holds this and nothing else, not even padding.
    pub(crate) fn is(&self, kind: u8, content: &[u8]) -> bool {
        !self.padded && self.kind == kind && self.content == content
    }
}

impl Cipher {
    /// `None` unless the key and IV have the suite's lengths.
    pub fn new(suite: Suite, key: &[u8], iv: &[u8]) -> Option<Self> {
        let key = aead::LessSafeKey::new(aead::UnboundKey::new(suite.aead(), key).ok()?);
        Some(Self { key, iv: iv.try_into().ok()?, sequence: 0 })
    }

    /// Appends the next record, whose content is `parts` joined.
    ///
    /// # Panics
    /// If the content is longer than a record can be.
    pub fn encrypt(&mut self, kind: u8, parts: &[&[u8]], out: &mut BytesMut) {
        self.preview(kind, parts, out);
        self.skip();
    }

    /// Moves on to the next record.
    pub(crate) fn skip(&mut self) {
        self.sequence += 1;
    }

    /// What [`encrypt`](Self::encrypt) would append. It must not be sent, since its nonce is not spent.
    pub(crate) fn preview(&self, kind: u8, parts: &[&[u8]], out: &mut BytesMut) {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        assert!(length <= MAX_PLAINTEXT, "a record holds at most 16 KiB");
        // Growing the buffer midway would leave plaintext behind in freed memory.
        out.reserve(length + OVERHEAD);
        let header = encrypted_header(length);
        out.put_slice(&header);
        let start = out.len();
        parts.iter().for_each(|part| out.put_slice(part));
        out.put_u8(kind);
        let nonce = self.nonce();
        let tag =
            self.key.seal_in_place_separate_tag(nonce, aead::Aad::from(header), &mut out[start..]);
        out.put_slice(tag.expect("a record is within the AEAD's limit").as_ref());
    }

    /// Decrypts the next record, given with its header. `None` if it is not authentic.
    pub fn decrypt(&mut self, record: &[u8]) -> Option<Plaintext> {
        let (header, ciphertext) = record.split_at_checked(HEADER)?;
        if header[0] != APPLICATION_DATA || ciphertext.len() > MAX_PLAINTEXT + 1 + TAG {
            return None;
        }
        let mut content = BytesMut::from(ciphertext);
        let nonce = self.nonce();
        let inner = self.key.open_in_place(nonce, aead::Aad::from(header), &mut content).ok()?;
        self.sequence += 1;
        let end = inner.iter().rposition(|&byte| byte != 0)?;
        let (kind, padded) = (inner[end], end + 1 < inner.len());
        content.truncate(end);
        Some(Plaintext { kind, content, padded })
    }

    fn nonce(&self) -> aead::Nonce {
        let mut nonce = self.iv;
        nonce[4..]
            .iter_mut()
            .zip(self.sequence.to_be_bytes())
            .for_each(|(byte, count)| *byte ^= count);
        aead::Nonce::assume_unique_for_key(nonce)
    }
}

/// The header of an encrypted record with this much content and no padding.
pub(crate) fn encrypted_header(content: usize) -> [u8; HEADER] {
    let [high, low] = ((content + 1 + TAG) as u16).to_be_bytes();
    [APPLICATION_DATA, 3, 3, high, low]
}

/// The length, header included, of the record at the front of `bytes`, if all of it is there.
pub fn first_length(bytes: &[u8]) -> Option<usize> {
    let &[.., high, low] = bytes.first_chunk::<HEADER>()?;
    Some(HEADER + usize::from(u16::from_be_bytes([high, low])))
        .filter(|&length| length <= bytes.len())
}

/// Splits a stream into records, however it is cut.
#[derive(Clone, Default)]
pub struct Records(Bytes);

impl Records {
    /// Appends the stream's next bytes.
    pub fn push(&mut self, bytes: &Bytes) {
        if self.0.is_empty() {
            self.0 = bytes.clone();
        } else if !bytes.is_empty() {
            let mut joined = BytesMut::from(std::mem::take(&mut self.0));
            joined.put_slice(bytes);
            self.0 = joined.freeze();
        }
    }

    /// Whether nothing is left, not even part of a record.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Bytes> for Records {
    fn from(stream: Bytes) -> Self {
        Self(stream)
    }
}

impl Iterator for Records {
    type Item = Bytes;

    /// The next whole record, with its header.
    fn next(&mut self) -> Option<Bytes> {
        first_length(&self.0).map(|length| self.0.split_to(length))
    }
}
