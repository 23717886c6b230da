//! One upstream connection as the prover sees it: ciphertext through a link, kept until it is
//! handed out.

use bytes::{BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    Burst, ProveError, SignedSeal,
    link::{Link, MAX_DATA, Message},
    record::Records,
};

pub(super) trait Io: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Io for T {}

/// A link that carries no connection.
pub(super) struct FreeLink {
    pub link: Link<Box<dyn Io>>,
    /// Whether the last connection's `Closed` has yet to arrive.
    pub closing: bool,
}

pub(super) struct Wire {
    link: Link<Box<dyn Io>>,
    /// Whether messages still belong to the link's last connection.
    stale: bool,
    /// The client's ciphertext that no burst has taken. Records are appended here, and leave with
    /// the next `send`.
    pub client: BytesMut,
    /// How much of `client` has been sent.
    sent: usize,
    /// How much of the client's ciphertext earlier bursts took.
    taken: u64,
    server: BytesMut,
    received: usize,
    seal: Option<Box<SignedSeal>>,
    /// Once the notary has closed the connection, how much it had forwarded.
    forwarded: Option<u64>,
}

impl Wire {
    /// The `Dial` leaves with the first `send`.
    pub fn dial(FreeLink { mut link, closing }: FreeLink, host: &str, port: u16) -> Self {
        link.queue(&Message::Dial { host: host.into(), port });
        Self {
            link,
            stale: closing,
            client: BytesMut::with_capacity(512),
            sent: 0,
            taken: 0,
            server: BytesMut::new(),
            received: 0,
            seal: None,
            forwarded: None,
        }
    }

    pub fn start_sealing(&mut self) {
        self.link.queue(&Message::StartSealing);
    }

    /// Sends the records appended since the last call. Each message ends a record, so every seal
    /// does too.
    pub async fn send(&mut self) -> Result<(), ProveError> {
        let unsent = &self.client[self.sent..];
        if !unsent.is_empty() {
            debug_assert!(unsent.len() <= MAX_DATA);
            self.link.queue_data(unsent);
            self.sent = self.client.len();
        }
        self.link.flush().await.map_err(ProveError::Notary)
    }

    /// Waits for the server's next records.
    pub async fn receive(&mut self) -> Result<Records, ProveError> {
        loop {
            let message = self.link.receive().await.map_err(ProveError::Notary)?;
            if let Some(records) = self.accept(message)? {
                return Ok(records);
            }
        }
    }

    fn accept(&mut self, message: Message) -> Result<Option<Records>, ProveError> {
        if self.stale {
            self.stale = !matches!(message, Message::Closed { .. });
            return Ok(None);
        }
        let (seal, data) = match message {
            Message::Data(data) => (None, data),
            Message::Sealed(seal, data) => (Some(seal), data),
            Message::Closed { reason, forwarded } => {
                self.forwarded = Some(forwarded);
                return Err(reason.into());
            }
            _ => return Err(ProveError::unexpected_message()),
        };
        self.seal = seal;
        self.received += data.len();
        self.server.put_slice(&data);
        Ok(Some(data.into()))
    }

    /// How many bytes the client has written in all.
    pub fn written(&self) -> u64 {
        self.taken + self.client.len() as u64
    }

    /// How many bytes the server has sent in all.
    pub fn received(&self) -> usize {
        self.received
    }

    /// How many of the client's bytes the newest seal covers.
    pub fn sealed(&self) -> u64 {
        self.seal.as_ref().map_or(0, |signed| signed.seal.client.length)
    }

    /// Whether the notary has said that the server got no more than the client's first `length`
    /// bytes.
    pub fn closed_within(&self, length: u64) -> bool {
        self.forwarded.is_some_and(|forwarded| forwarded <= length)
    }

    /// Both directions, as far as no burst has taken them.
    pub fn transcript(&self) -> (Records, Records) {
        (Bytes::copy_from_slice(&self.client).into(), Bytes::copy_from_slice(&self.server).into())
    }

    /// Takes all that the newest seal covers.
    pub fn take_burst(&mut self) -> Result<Burst, ProveError> {
        let length =
            self.sealed().checked_sub(self.taken).filter(|&length| length <= self.sent as u64);
        let (length, seal) =
            length.zip(self.seal.take()).ok_or_else(ProveError::unexpected_message)?;
        self.taken += length;
        self.sent -= length as usize;
        // What is left moves to a new buffer, so that an open stream does not keep its request
        // alive.
        let rest = BytesMut::from(&self.client[length as usize..]);
        let client = std::mem::replace(&mut self.client, rest).freeze().slice(..length as usize);
        Ok(Burst { client, server: std::mem::take(&mut self.server).freeze(), seal: *seal })
    }

    /// Closes the connection, without waiting for the notary to confirm it.
    pub async fn hang_up(mut self) -> Option<FreeLink> {
        self.link.queue(&Message::HangUp);
        self.link.flush().await.ok().filter(|()| !self.stale)?;
        Some(FreeLink { link: self.link, closing: self.forwarded.is_none() })
    }
}
