//! Accounts for each record that the client sent after the handshake.

use bytes::{Buf, Bytes};

use crate::{
    Request, RequestFault,
    frame::{self, PingPayload},
    record::{self, APPLICATION_DATA, Cipher, HANDSHAKE, KEY_UPDATE, Plaintext, Secret},
};

/// Besides its answers to PINGs, a client may send this many records, and one more for each
/// [`LEAST_MEAN_FRAME`] bytes of body. A seller could otherwise swell its legs until no bundle held them.
const SPARE_RECORDS: usize = 64;
const LEAST_MEAN_FRAME: usize = 256;

/// Compares the client's records with the only ones that the request allows.
pub(super) struct ClientCheck {
    next: ClientPhase,
    cipher: Cipher,
    head: Vec<u8>,
    credential_length: Option<usize>,
    body_secret: Secret,
    ping: PingPayload,
    unsent_body: Bytes,
    pongs: Vec<PingPayload>,
    records_left: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum ClientPhase {
    Preface,
    Head,
    KeyUpdate,
    Credential(usize),
    HiddenKeyUpdate,
    Ping,
    Body,
    Complete,
}

impl ClientCheck {
    pub fn new(
        request: &Request,
        head: Vec<u8>,
        head_cipher: Cipher,
        body_secret: Secret,
        ping: PingPayload,
    ) -> Self {
        Self {
            next: ClientPhase::Preface,
            cipher: head_cipher,
            head,
            credential_length: request.credential.as_ref().map(|shape| shape.length),
            body_secret,
            ping,
            unsent_body: request.body.clone(),
            pongs: Vec::new(),
            records_left: SPARE_RECORDS + request.body.len() / LEAST_MEAN_FRAME,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.next == ClientPhase::Complete
    }

    /// The payloads of the PINGs that the client acknowledged.
    pub fn pongs(&self) -> &[PingPayload] {
        &self.pongs
    }

    pub fn read(&mut self, record: &[u8]) -> Result<(), RequestFault> {
        let hidden = |length| record.starts_with(&record::encrypted_header(length));
        let (matches, next, fault) = match self.next {
            ClientPhase::Preface => (
                self.decrypt(record)?.is(APPLICATION_DATA, frame::PREFACE),
                ClientPhase::Head,
                RequestFault::Head,
            ),
            ClientPhase::Head => (
                self.decrypt(record)?.is(APPLICATION_DATA, &self.head),
                ClientPhase::KeyUpdate,
                RequestFault::Head,
            ),
            ClientPhase::KeyUpdate => {
                let next =
                    self.credential_length.map_or(ClientPhase::Ping, ClientPhase::Credential);
                (self.decrypt(record)?.is(HANDSHAKE, &KEY_UPDATE), next, RequestFault::Head)
            }
            ClientPhase::Credential(length) => {
                (hidden(length), ClientPhase::HiddenKeyUpdate, RequestFault::Hidden)
            }
            ClientPhase::HiddenKeyUpdate => {
                (hidden(KEY_UPDATE.len()), ClientPhase::Ping, RequestFault::Hidden)
            }
            ClientPhase::Ping => {
                self.cipher = self.body_secret.cipher();
                let ping = [&frame::PING_HEADER[..], &self.ping].concat();
                (
                    self.decrypt(record)?.is(APPLICATION_DATA, &ping),
                    ClientPhase::Body,
                    RequestFault::Ping,
                )
            }
            ClientPhase::Body | ClientPhase::Complete => {
                return self.decrypt(record).and_then(|plaintext| self.read_frame(&plaintext));
            }
        };
        self.next = next;
        if matches { Ok(()) } else { Err(fault) }
    }

    fn decrypt(&mut self, record: &[u8]) -> Result<Plaintext, RequestFault> {
        self.cipher.decrypt(record).ok_or(RequestFault::Undecryptable)
    }

    /// After the PING, a record is the body's next DATA frame or an answer that the server is owed.
    fn read_frame(&mut self, plaintext: &Plaintext) -> Result<(), RequestFault> {
        if !plaintext.content.starts_with(&frame::PING_ACK_HEADER) {
            self.records_left = self.records_left.checked_sub(1).ok_or(RequestFault::Stray)?;
        }
        if plaintext.is(HANDSHAKE, &KEY_UPDATE) {
            self.body_secret = self.body_secret.next();
            self.cipher = self.body_secret.cipher();
            return Ok(());
        }
        let unpadded_data = plaintext.kind == APPLICATION_DATA && !plaintext.padded;
        let frame = plaintext.content.split_first_chunk().filter(|_| unpadded_data);
        match frame.ok_or(RequestFault::Stray)? {
            (&frame::SETTINGS_ACK, []) => {}
            (&frame::PING_ACK_HEADER, payload) => {
                self.pongs.push(payload.try_into().map_err(|_| RequestFault::Stray)?)
            }
            (header @ [_, _, _, frame::DATA, ..], data) if self.next == ClientPhase::Body => {
                let last = data.len() == self.unsent_body.len();
                let framed =
                    *header == frame::data_header(data.len(), last) && (last || !data.is_empty());
                if !framed || !self.unsent_body.starts_with(data) {
                    return Err(RequestFault::Body);
                }
                self.unsent_body.advance(data.len());
                if last {
                    self.next = ClientPhase::Complete;
                }
            }
            _ => return Err(RequestFault::Stray),
        }
        Ok(())
    }
}
