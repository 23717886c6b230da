//! An upstream connection that is ready for its one request.

use bytes::BufMut;
use rustls::ClientConfig;

use super::{
    ready_now,
    tls::{Handshaker, Secrets},
    wire::Wire,
};
use crate::{
    HandshakeFault, Opening, ProveError,
    downlink::Downlink,
    frame::{self, PingPayload},
    open::handshake::MAX_HANDSHAKE,
    record::{APPLICATION_DATA, Cipher, Records, Secret},
    request::server_name,
    response::{Item, ResponseParser},
};

const DEFAULT_WINDOW: i64 = 65_535;

/// A connection whose handshake is done, and on which both sides have sent their HTTP/2 preface.
pub(super) struct Connection {
    pub wire: Wire,
    pub secrets: Secrets,
    /// The cipher of the client's current epoch.
    pub cipher: Cipher,
    pub downlink: Downlink,
    pub parser: ResponseParser,
    pub control: Control,
}

impl Connection {
    pub async fn establish(
        mut wire: Wire,
        config: &ClientConfig,
        host: &str,
    ) -> Result<Self, ProveError> {
        let mut handshaker =
            Handshaker::new(config, server_name(host).map_err(crate::Error::from)?)?;
        let mut records = Records::default();
        while !handshaker.is_done() {
            match records.next() {
                Some(record) => handshaker.read(&record)?,
                None if wire.received() > MAX_HANDSHAKE => {
                    return Err(crate::Error::from(HandshakeFault::TooLong).into());
                }
                None => {
                    wire.client.put_slice(&handshaker.flight());
                    wire.send().await?;
                    records = wire.receive().await?;
                }
            }
        }
        wire.client.put_slice(&handshaker.flight());
        let secrets = handshaker.into_secrets()?;
        let mut cipher = secrets.client.cipher();
        cipher.encrypt(APPLICATION_DATA, &[frame::PREFACE], &mut wire.client);
        wire.send().await?;

        let downlink = Downlink::new(secrets.server.clone());
        let mut connection = Self {
            wire,
            secrets,
            cipher,
            downlink,
            parser: ResponseParser::new(),
            control: Control::new(),
        };
        connection.read_control_frames(records)?;
        while connection.control.unacknowledged_settings == 0 {
            let records = connection.wire.receive().await?;
            connection.read_control_frames(records)?;
        }
        Ok(connection)
    }

    /// Catches up with what the server sent while the connection waited. Fails if the server has
    /// let it go.
    pub async fn refresh(&mut self) -> Result<(), ProveError> {
        while let Some(records) = ready_now(self.wire.receive()).await {
            self.read_control_frames(records?)?;
        }
        Ok(())
    }

    /// The opening of a leg whose body is sent under `body_secret`.
    pub fn opening(&self, body_secret: &Secret) -> Opening {
        let (key, iv) = self.secrets.client.key_and_iv();
        Opening {
            client_handshake: self.secrets.client_handshake.expose().into(),
            server_handshake: self.secrets.server_handshake.expose().into(),
            head_key: key.to_vec(),
            head_iv: iv.to_vec(),
            body_secret: body_secret.expose().into(),
            response_secret: self.secrets.server.expose().into(),
        }
    }

    /// Reads records that precede the request, and so may hold only control frames.
    fn read_control_frames(&mut self, mut records: Records) -> Result<(), ProveError> {
        if self.wire.received() > 2 * MAX_HANDSHAKE {
            return Err(ProveError::AnsweredEarly);
        }
        for record in &mut records {
            self.parser.push(self.downlink.read(&record)?);
            while let Some(item) = self.parser.next()? {
                if self.control.note(item).is_some() {
                    return Err(ProveError::AnsweredEarly);
                }
            }
        }
        if records.is_empty() { Ok(()) } else { Err(ProveError::unexpected_message()) }
    }
}

/// What the server's control frames allow, and what answers they are owed.
pub(super) struct Control {
    initial_window: i64,
    stream_window: i64,
    connection_window: i64,
    pub unacknowledged_settings: usize,
    pub unacknowledged_pings: Vec<PingPayload>,
}

impl Control {
    fn new() -> Self {
        Self {
            initial_window: DEFAULT_WINDOW,
            stream_window: DEFAULT_WINDOW,
            connection_window: DEFAULT_WINDOW,
            unacknowledged_settings: 0,
            unacknowledged_pings: Vec::new(),
        }
    }

    /// Takes a control item, and gives any other back.
    pub fn note(&mut self, item: Item) -> Option<Item> {
        match item {
            Item::Settings { initial_window } => {
                let initial = initial_window.map_or(self.initial_window, i64::from);
                self.stream_window += initial - self.initial_window;
                self.initial_window = initial;
                self.unacknowledged_settings += 1;
            }
            Item::Window { stream: 0, increment } => self.connection_window += i64::from(increment),
            Item::Window { increment, .. } => self.stream_window += i64::from(increment),
            Item::Ping(payload) => self.unacknowledged_pings.push(payload),
            other => return Some(other),
        }
        None
    }

    /// Spends as much of the send window as it can, up to `wanted` bytes.
    pub fn spend(&mut self, wanted: usize) -> usize {
        let spent = self.stream_window.min(self.connection_window).clamp(0, wanted as i64);
        self.stream_window -= spent;
        self.connection_window -= spent;
        spent as usize
    }
}
