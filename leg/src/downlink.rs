//! The server's records after the handshake.

use bytes::{Buf, BytesMut};

use crate::{
    ResponseFault::{self, Malformed},
    codec::Cursor,
    record::{ALERT, APPLICATION_DATA, Cipher, HANDSHAKE, Secret},
};

const NEW_SESSION_TICKET: u8 = 4;
const KEY_UPDATE: u8 = 24;
const MAX_TICKET: usize = 1 << 17;

/// Decrypts the server's records, following its key updates.
pub(crate) struct Downlink {
    secret: Secret,
    cipher: Cipher,
    /// The start of a handshake message that goes on in the next record.
    message: BytesMut,
    update_requested: bool,
}

impl Downlink {
    pub fn new(secret: Secret) -> Self {
        Self { cipher: secret.cipher(), secret, message: BytesMut::new(), update_requested: false }
    }

    /// The application data in the next record, which may be none.
    pub fn read(&mut self, record: &[u8]) -> Result<BytesMut, ResponseFault> {
        let plaintext = self.cipher.decrypt(record).ok_or(ResponseFault::Undecryptable)?;
        match (plaintext.kind, &plaintext.content[..]) {
            (APPLICATION_DATA, _) if self.message.is_empty() => Ok(plaintext.content),
            (HANDSHAKE, [_, ..]) => {
                self.message.unsplit(plaintext.content);
                self.read_messages().map(|()| BytesMut::new())
            }
            (ALERT, &[_, description]) => Err(ResponseFault::Alert(description)),
            _ => Err(Malformed("TLS record")),
        }
    }

    /// Whether the server has asked for a KeyUpdate since this was last called.
    pub fn take_update_request(&mut self) -> bool {
        std::mem::take(&mut self.update_requested)
    }

    fn read_messages(&mut self) -> Result<(), ResponseFault> {
        loop {
            let mut cursor = Cursor(&self.message);
            let Some((kind, length)) = cursor.u8().zip(cursor.length(3)) else { return Ok(()) };
            if length > MAX_TICKET {
                return Err(Malformed("TLS message"));
            }
            match (kind, cursor.take(length)) {
                (_, None) => return Ok(()),
                (NEW_SESSION_TICKET, _) => {}
                (KEY_UPDATE, Some(&[requested @ (0 | 1)])) if cursor.is_empty() => {
                    self.update_requested |= requested == 1;
                    self.secret = self.secret.next();
                    self.cipher = self.secret.cipher();
                }
                _ => return Err(Malformed("TLS message")),
            }
            self.message.advance(4 + length);
        }
    }
}
