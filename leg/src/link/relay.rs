//! The notary's end of a link: it forwards ciphertext, and seals what it forwarded.

use std::{
    io,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use bytes::{Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, tcp},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Closure, Link, MAX_DATA, Message};
use crate::{Seal, SealSigner, Tally, record};

/// A link that carries no connection is closed after this long. Provers let go of theirs sooner.
const UNUSED_LINK: Duration = Duration::from_secs(60);
/// How long a prover has to take its last messages.
const FAREWELL: Duration = Duration::from_secs(10);
const MIN_READ: usize = 4 << 10;

/// Decides where a relay may connect.
pub trait Dialer: Sync {
    /// Resolves and connects to the host, or says why not. Seals are only as true as this
    /// connection.
    fn dial(
        &self,
        host: &str,
        port: u16,
    ) -> impl Future<Output = Result<TcpStream, Closure>> + Send;
}

/// Bounds on one upstream connection.
#[derive(Clone, Copy, Debug)]
pub struct RelayLimits {
    /// Bytes in both directions together.
    pub bytes: u64,
    /// Time in which no byte moves.
    pub idle: Duration,
    /// Time in all.
    pub lifetime: Duration,
}

impl Default for RelayLimits {
    fn default() -> Self {
        Self {
            bytes: 128 << 20,
            idle: Duration::from_secs(600),
            lifetime: Duration::from_secs(3600),
        }
    }
}

/// Serves links.
pub struct Relay<D> {
    /// Signs the seals.
    pub signer: SealSigner,
    /// Dials hosts.
    pub dialer: D,
    /// Bounds each upstream connection.
    pub limits: RelayLimits,
}

impl<D: Dialer> Relay<D> {
    /// Serves a link whose `Hello` has been accepted. After `stop`, it lasts only as long as a call
    /// that has begun.
    pub async fn serve(
        &self,
        link: Link<impl AsyncRead + AsyncWrite>,
        stop: &CancellationToken,
    ) -> io::Result<()> {
        let (read, write) = tokio::io::split(link.io);
        let (mut input, mut output) =
            (Link { io: read, input: link.input, output: link.output }, Link::new(write));
        loop {
            let message = tokio::select! {
                biased;
                () = stop.cancelled() => return Ok(()),
                message = timeout(UNUSED_LINK, input.receive()) => message??,
            };
            let (host, port) = match message {
                Message::Dial { host, port } => (host, port),
                // The prover sent these before it saw the last connection's `Closed`.
                Message::Data(_) | Message::StartSealing | Message::HangUp => continue,
                _ => return Err(unexpected()),
            };
            let (reason, forwarded) = match self.dialer.dial(&host, port).await {
                Ok(upstream) => {
                    Session::new(&self.signer, self.limits, host, port)
                        .run(upstream, &mut input, &mut output, stop)
                        .await?
                }
                Err(reason) => (reason, 0),
            };
            close(&mut output, reason, forwarded).await?;
        }
    }
}

async fn close(
    output: &mut Link<impl AsyncWrite + Unpin>,
    reason: Closure,
    forwarded: u64,
) -> io::Result<()> {
    output.queue(&Message::Closed { reason, forwarded });
    timeout(FAREWELL, output.flush()).await?
}

fn unexpected() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "unexpected link message")
}

/// One upstream connection.
struct Session<'a> {
    signer: &'a SealSigner,
    limits: RelayLimits,
    host: String,
    port: u16,
    opened_at_ms: u64,
    traffic: Mutex<Traffic>,
}

struct Traffic {
    client: Tally,
    server: Tally,
    sealing: bool,
    last_moved: Instant,
}

impl<'a> Session<'a> {
    fn new(signer: &'a SealSigner, limits: RelayLimits, host: String, port: u16) -> Self {
        let (client, server) = Default::default();
        let traffic =
            Mutex::new(Traffic { client, server, sealing: false, last_moved: Instant::now() });
        Self { signer, limits, host, port, opened_at_ms: now_ms(), traffic }
    }

    /// Returns why the connection ended and how much was forwarded, or an error if the link itself
    /// failed.
    async fn run(
        self,
        mut upstream: TcpStream,
        input: &mut Link<impl AsyncRead + Unpin>,
        output: &mut Link<impl AsyncWrite + Unpin>,
        stop: &CancellationToken,
    ) -> io::Result<(Closure, u64)> {
        upstream.set_nodelay(true)?;
        // Each call is a connection. Closed in the usual way, each would hold a port for a minute
        // more, and a few hundred calls a second to one address would use them all.
        upstream.set_zero_linger()?;
        let (from_server, to_server) = upstream.split();
        let unused_at_stop = async {
            stop.cancelled().await;
            !self.traffic().sealing
        };
        // The server goes first, so that a request is not forwarded to one that is known to have
        // closed.
        let reason = tokio::select! {
            biased;
            reason = self.downstream(from_server, output) => reason?,
            reason = self.upstream(input, to_server) => reason?,
            reason = self.expiry() => reason,
            true = unused_at_stop => Closure::Stopping,
        };
        Ok((reason, self.traffic().client.length()))
    }

    async fn upstream(
        &self,
        input: &mut Link<impl AsyncRead + Unpin>,
        mut server: tcp::WriteHalf<'_>,
    ) -> io::Result<Closure> {
        loop {
            match input.receive().await? {
                Message::Data(data) => {
                    // Hashed first: the server must never answer a byte that a seal leaves out.
                    match self.room_for(&data) {
                        Some(mut traffic) => traffic.client.add(&data),
                        None => return Ok(Closure::TooManyBytes),
                    }
                    // A failed write is ignored: the reading side delivers the server's last bytes,
                    // and then reports the close.
                    let _ = server.write_all(&data).await;
                }
                Message::StartSealing => self.traffic().sealing = true,
                Message::HangUp => return Ok(Closure::HungUp),
                _ => return Err(unexpected()),
            }
        }
    }

    async fn downstream(
        &self,
        mut server: tcp::ReadHalf<'_>,
        output: &mut Link<impl AsyncWrite + Unpin>,
    ) -> io::Result<Closure> {
        let mut buffer = BytesMut::new();
        let mut read = 0;
        loop {
            let room = MAX_DATA - buffer.len();
            buffer.reserve((read * 8).clamp(MIN_READ, room));
            read = (&mut server).take(room as u64).read_buf(&mut buffer).await.unwrap_or(0);
            if read == 0 {
                return Ok(Closure::UpstreamClosed);
            }
            if !(record::CHANGE_CIPHER_SPEC..=record::APPLICATION_DATA).contains(&buffer[0]) {
                return Ok(Closure::NotTls);
            }
            // Part of a record is of no use to a verifier, and the prover could not check what it
            // reveals.
            let mut whole = 0;
            while let Some(length) = record::first_length(&buffer[whole..]) {
                whole += length;
            }
            if whole > 0 {
                let Some(message) = self.count_and_seal(buffer.split_to(whole).freeze()) else {
                    return Ok(Closure::TooManyBytes);
                };
                output.queue(&message);
                drop(message);
                output.flush().await?;
            }
        }
    }

    /// Counts the server's records, and seals them if the prover has asked. `None` if they pass the
    /// limit.
    fn count_and_seal(&self, records: Bytes) -> Option<Message> {
        let mut traffic = self.room_for(&records)?;
        traffic.server.add(&records);
        if !traffic.sealing {
            return Some(Message::Data(records));
        }
        let seal = Seal {
            host: self.host.clone(),
            port: self.port,
            opened_at_ms: self.opened_at_ms,
            sealed_at_ms: now_ms(),
            client: traffic.client.extent(),
            server: traffic.server.extent(),
        };
        Some(Message::Sealed(self.signer.sign(seal).into(), records))
    }

    async fn expiry(&self) -> Closure {
        let end = Instant::now() + self.limits.lifetime;
        loop {
            let idle_at = self.traffic().last_moved + self.limits.idle;
            match Instant::now() {
                now if now >= end => return Closure::TooOld,
                now if now >= idle_at => return Closure::Idle,
                _ => sleep_until(idle_at.min(end)).await,
            }
        }
    }

    fn room_for(&self, bytes: &[u8]) -> Option<MutexGuard<'_, Traffic>> {
        let mut traffic = self.traffic();
        traffic.last_moved = Instant::now();
        (traffic.client.length() + traffic.server.length() + bytes.len() as u64
            <= self.limits.bytes)
            .then_some(traffic)
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
