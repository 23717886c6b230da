//! An upstream that sends exactly the frames that a test tells it to.
//!
//! It validates nothing, so a cheat that a careful server would refuse gets as far as it can.

use std::sync::Arc;

use rustls::ServerConfig;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Rig, listen, pki::Pki};

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const END_STREAM: u8 = 1;
pub const ACK: u8 = 1;
pub const END_HEADERS: u8 = 4;
pub const PADDED: u8 = 8;

pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload]
        .concat()
}

/// Never-indexed literals, each name and value shorter than 127 bytes.
pub fn block(fields: &[(&str, &str)]) -> Vec<u8> {
    let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    fields
        .iter()
        .flat_map(|(name, value)| [vec![0x10], string(name), string(value)].concat())
        .collect()
}

pub fn head(status: &str, fields: &[(&str, &str)]) -> Vec<u8> {
    frame(HEADERS, END_HEADERS, 1, &[block(&[(":status", status)]), block(fields)].concat())
}

pub fn data(text: &str) -> Vec<u8> {
    frame(DATA, 0, 1, text.as_bytes())
}

pub fn last_data(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    frame(DATA, END_STREAM, 1, bytes.as_ref())
}

/// Starts a server that runs `script` on each connection, and returns its port.
pub async fn start<F: Future<Output = Option<()>> + Send + 'static>(
    tls: ServerConfig,
    script: impl Fn(Peer) -> F + Send + Sync + 'static,
) -> u16 {
    let ((listener, port), acceptor, script) =
        (listen().await, TlsAcceptor::from(Arc::new(tls)), Arc::new(script));
    tokio::spawn(async move {
        for number in 0.. {
            let (socket, acceptor, script) =
                (listener.accept().await.unwrap().0, acceptor.clone(), script.clone());
            socket.set_nodelay(true).unwrap();
            tokio::spawn(async move {
                let mut peer = Peer { stream: acceptor.accept(socket).await.ok()?, number };
                peer.stream.read_exact(&mut [0; 24]).await.ok()?;
                peer.send(&[frame(SETTINGS, 0, 0, &[])]).await?;
                script(peer).await
            });
        }
    });
    port
}

/// A rig around a scripted server.
pub async fn rig<F: Future<Output = Option<()>> + Send + 'static>(
    script: impl Fn(Peer) -> F + Send + Sync + 'static,
) -> Rig {
    let pki = Pki::ecdsa();
    let port = start(pki.server(), script).await;
    Rig::new(pki, port).await
}

/// A rig around a server that answers each request with these frames, one record each.
pub async fn answering(frames: Vec<Vec<u8>>) -> Rig {
    rig(move |mut peer| {
        let frames = frames.clone();
        async move {
            peer.request().await?;
            for frame in frames {
                peer.send(&[frame]).await?;
            }
            peer.close().await
        }
    })
    .await
}

/// Answers with the request's body, and closes once the client has.
pub async fn echo(mut peer: Peer) -> Option<()> {
    let body = peer.request().await?;
    peer.send(&[head("200", &[]), last_data(body)]).await?;
    peer.linger().await
}

pub struct Peer {
    pub stream: TlsStream<TcpStream>,
    /// Counts the server's connections from zero.
    pub number: usize,
}

pub struct Frame {
    pub kind: u8,
    pub flags: u8,
    pub payload: Vec<u8>,
}

impl Peer {
    /// Sends the frames in one record, if they fit.
    pub async fn send(&mut self, frames: &[Vec<u8>]) -> Option<()> {
        self.stream.write_all(&frames.concat()).await.ok()?;
        self.stream.flush().await.ok()
    }

    pub async fn frame(&mut self) -> Option<Frame> {
        let mut header = [0; 9];
        self.stream.read_exact(&mut header).await.ok()?;
        let mut payload =
            vec![0; u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize];
        self.stream.read_exact(&mut payload).await.ok()?;
        Some(Frame { kind: header[3], flags: header[4], payload })
    }

    /// Skips to the next frame of this kind.
    pub async fn until(&mut self, kind: u8) -> Option<Frame> {
        loop {
            let frame = self.frame().await?;
            if frame.kind == kind {
                return Some(frame);
            }
        }
    }

    /// Reads a request, echoing its PINGs, and returns its body.
    pub async fn request(&mut self) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let Frame { kind, flags, payload } = self.frame().await?;
            match (kind, flags) {
                (PING, 0) => self.send(&[frame(PING, ACK, 0, &payload)]).await?,
                (DATA, END_STREAM) => return Some([body, payload].concat()),
                (DATA, _) => {
                    let increment = (payload.len() as u32).to_be_bytes();
                    self.send(&[0, 1].map(|stream| frame(WINDOW_UPDATE, 0, stream, &increment)))
                        .await?;
                    body.extend(payload);
                }
                _ => {}
            }
        }
    }

    /// Echoes PINGs until the client closes.
    pub async fn linger(mut self) -> Option<()> {
        loop {
            self.request().await?;
        }
    }

    /// Closes without losing what was sent to a reset.
    pub async fn close(mut self) -> Option<()> {
        self.stream.get_mut().0.shutdown().await.ok()?;
        while self.frame().await.is_some() {}
        None
    }
}
