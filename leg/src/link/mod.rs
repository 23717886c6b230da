//! The link between a prover and a notary.
//!
//! A link is a TLS connection that carries one upstream connection at a time, and is then used again. This module has
//! its messages, the client's end ([`connect`]) and the notary's end ([`Relay`]).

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

/// Reads and writes [`Message`]s. Every method is safe to cancel.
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
    /// Sends what is queued.
    pub async fn flush(&mut self) -> io::Result<()> {
        self.io.write_all_buf(&mut self.output).await?;
        // An open stream should not keep the buffer of its largest write.
        self.output = BytesMut::new();
        self.io.flush().await
    }
}

impl<Io: AsyncRead + Unpin> Link<Io> {
    /// Waits for the next message.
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
