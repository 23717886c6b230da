//! The link between a prover and a notary.
//!
//! A link is a TLS connection that carries one upstream connection at a time, and is then used
//! again. This module has its messages, the client's end ([`connect`]) and the notary's end
//! ([`Relay`]).

mod message;
mod pin;
mod relay;

use std::io;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub use self::{
    message::{Closure, MAX_DATA, Message},
    pin::connect,
    relay::{Dialer, Relay, RelayLimits},
};

/// The ALPN name of the link protocol.
pub const PROTOCOL: &[u8] = b"earnest-link/1";

/// The longest access token, in bytes.
pub const MAX_TOKEN: usize = 1024;

/// Reads and writes [`Message`]s.
pub struct Link<Io> {
    io: Io,
    input: BytesMut,
    output: BytesMut,
}

impl<Io> Link<Io> {
    /// Speaks the link protocol over `io`.
    pub fn new(io: Io) -> Self {
        Self { io, input: BytesMut::new(), output: BytesMut::new() }
    }

    /// Gives the connection back.
    pub fn into_inner(self) -> Io {
        self.io
    }

    /// Queues a message until [`Self::flush`], so that a whole flight takes one write.
    pub fn queue(&mut self, message: &Message) {
        message.encode(&mut self.output);
    }

    /// Queues a [`Message::Data`] from borrowed bytes.
    pub(crate) fn queue_data(&mut self, data: &[u8]) {
        message::put(&mut self.output, message::DATA, &[data]);
    }
}

impl<Io: AsyncWrite + Unpin> Link<Io> {
    /// Sends what is queued. Safe to cancel.
    pub async fn flush(&mut self) -> io::Result<()> {
        self.io.write_all_buf(&mut self.output).await?;
        // An open stream should not keep the buffer of its largest write.
        self.output = BytesMut::new();
        self.io.flush().await
    }
}

impl<Io: AsyncRead + Unpin> Link<Io> {
    /// Reads the token in a link's first message. A stranger gets no room for any longer message.
    pub async fn receive_hello(&mut self) -> io::Result<Vec<u8>> {
        let (kind, length) = (self.io.read_u8().await?, self.io.read_u32().await? as usize);
        if kind != message::HELLO || length > MAX_TOKEN {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "a link must begin with a token",
            ));
        }
        let mut token = vec![0; length];
        self.io.read_exact(&mut token).await?;
        Ok(token)
    }

    /// Waits for the next message. Safe to cancel.
    pub async fn receive(&mut self) -> io::Result<Message> {
        loop {
            if let Some(message) = Message::decode(&mut self.input)? {
                return Ok(message);
            }
            self.input.reserve(Message::missing(&self.input).max(2048));
            if self.io.read_buf(&mut self.input).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}
