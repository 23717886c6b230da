//! One request and its response, on a connection made for them.

use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::time::timeout;

use super::{connection::Connection, ready_now, secrecy::Watch, wire::Wire};
use crate::{
    Burst, Credential, Opening, ProveError, Request, ResponseFault, UpstreamReply,
    frame::{self, PingPayload},
    record::{self, APPLICATION_DATA, HANDSHAKE, KEY_UPDATE, Records, Secret},
    response::{Headers, Item},
};

/// A flight ends with the record that passes this, so that the notary and the server can work while
/// the next is made.
const FLIGHT: usize = 48 << 10;
/// A server that floods the prover with frames to acknowledge gets no more than this for each
/// write.
const MAX_ANSWERS: usize = 64;
const MAX_ERROR_BODY: usize = 1 << 20;
const AFTER_FAREWELL: Duration = Duration::from_secs(1);

/// Bounds on an exchange.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub max_response: usize,
    pub idle_timeout: Duration,
}

pub(super) struct Exchange {
    pub connection: Connection,
    pub opening: Opening,
    limits: Limits,
    body_secret: Secret,
    ping: PingPayload,
    /// `None` once the last DATA frame is written.
    unsent_body: Option<Bytes>,
    /// The request's place among the client's bytes. The end is known once it is all written.
    request_start: u64,
    request_end: u64,
    pub acknowledged: bool,
    head: Option<(u16, Headers)>,
    error_body: Vec<u8>,
    /// Whether the response has moved on since the last burst.
    has_news: bool,
    /// Watches every byte that the opening decrypts.
    plaintext_watch: Watch,
    /// Watches the body and the headers, in which framing and compression could hide the credential
    /// from the other.
    content_watch: Watch,
}

impl Exchange {
    /// Writes the request up to its body. `head` is `request.head()`.
    pub fn new(
        mut connection: Connection,
        request: &Request,
        head: &[u8],
        credential: Option<&Credential>,
        limits: Limits,
    ) -> Self {
        let Connection { wire, cipher, secrets, parser, control, .. } = &mut connection;
        parser.expect(&request.method);
        wire.start_sealing();
        let request_start = wire.written();
        let out = &mut wire.client;
        let framing =
            (request.body.len() / frame::MAX_DATA + 1) * 2 * (record::OVERHEAD + frame::HEADER);
        out.reserve(head.len() + request.body.len() + framing + 512);

        control.unacknowledged_settings -= 1;
        cipher.encrypt(APPLICATION_DATA, &[head], out);
        cipher.encrypt(HANDSHAKE, &[&KEY_UPDATE], out);
        let mut body_secret = secrets.client.next();
        if let Some(credential) = credential {
            let mut hidden = body_secret.cipher();
            hidden.encrypt(APPLICATION_DATA, &[credential.expose()], out);
            hidden.encrypt(HANDSHAKE, &[&KEY_UPDATE], out);
            body_secret = body_secret.next();
        }
        *cipher = body_secret.cipher();
        let ping = frame::binding_ping(&body_secret, &request.body);
        cipher.encrypt(APPLICATION_DATA, &[&frame::PING_HEADER, &ping], out);

        Self {
            opening: connection.opening(&body_secret),
            connection,
            limits,
            body_secret,
            ping,
            unsent_body: Some(request.body.clone()),
            request_start,
            request_end: u64::MAX,
            acknowledged: false,
            head: None,
            error_body: Vec::new(),
            has_news: false,
            plaintext_watch: Watch::new(credential),
            content_watch: Watch::new(credential),
        }
    }

    /// The response's final status, once it has one.
    pub fn status(&self) -> Option<u16> {
        self.head.as_ref().map(|(status, _)| *status)
    }

    /// Whether the response has ended, and the server has echoed the PING.
    pub fn is_complete(&self) -> bool {
        self.acknowledged && self.connection.parser.ended()
    }

    /// Whether `error` is known to have come before the server could act on the request.
    pub async fn never_started(&mut self, error: &ProveError) -> bool {
        let wire = &mut self.connection.wire;
        if matches!(error, ProveError::Response(ResponseFault::Alert(_))) {
            // The server may have sent its alert before the request arrived. The notary's byte
            // count, which comes next, shows whether it did.
            let _ = timeout(AFTER_FAREWELL, async { while wire.receive().await.is_ok() {} }).await;
        }
        matches!(error, ProveError::Response(ResponseFault::Declined))
            || wire.closed_within(self.request_start)
    }

    /// Runs until the opening may be shown, and returns `None`; or returns the upstream's error.
    ///
    /// With the opening, whoever carries the connection could write the rest of the request. So it
    /// waits for proof that the server has acted on ours: the PING's echo and a 2xx status, under a
    /// seal that covers the whole request.
    pub async fn run_to_head(&mut self) -> Result<Option<UpstreamReply>, ProveError> {
        loop {
            let outcome = self.step().await;
            if self.status().is_some_and(|status| status >= 300) {
                return Ok(self.read_error(outcome).await);
            }
            outcome?;
            let covered = self.connection.wire.sealed() >= self.request_end;
            if self.head.is_some() && self.acknowledged && covered {
                return self.check_secrecy().map(|()| None);
            }
            if self.is_complete() {
                return Err(ProveError::AnsweredEarly);
            }
        }
    }

    /// Waits until the response has moved on, and returns all that has arrived.
    pub async fn next_burst(&mut self) -> Result<Burst, ProveError> {
        // Waits for whole frames, since a partial one may hold the credential and cannot be
        // searched for it yet.
        while !(self.is_complete() || self.has_news && self.connection.parser.is_drained()) {
            self.step().await?;
        }
        self.check_secrecy()?;
        self.has_news = false;
        self.connection.wire.take_burst()
    }

    pub fn into_wire(self) -> Wire {
        self.connection.wire
    }

    /// Sends one flight. Then reads what has arrived, waiting for it unless there is more to send.
    pub async fn step(&mut self) -> Result<(), ProveError> {
        let idle_timeout = self.limits.idle_timeout;
        let step = async {
            if !self.send().await? {
                let records = self.connection.wire.receive().await?;
                self.read(records)?;
            }
            let enough = self.connection.wire.received() + crate::link::MAX_DATA;
            while !self.is_complete() && self.connection.wire.received() < enough {
                let Some(records) = ready_now(self.connection.wire.receive()).await else { break };
                self.read(records?)?;
            }
            Ok(())
        };
        timeout(idle_timeout, step)
            .await
            .map_err(|_| ProveError::TimedOut("the upstream's response"))?
    }

    /// Sends the answers that the server is owed and the body's next frames. Returns whether more
    /// could follow at once.
    pub async fn send(&mut self) -> Result<bool, ProveError> {
        let Connection { wire, cipher, control, downlink, .. } = &mut self.connection;
        let full = wire.written() + FLIGHT as u64;
        if downlink.take_update_request() {
            cipher.encrypt(HANDSHAKE, &[&KEY_UPDATE], &mut wire.client);
            self.body_secret = self.body_secret.next();
            *cipher = self.body_secret.cipher();
        }
        if control.unacknowledged_settings + control.unacknowledged_pings.len() > MAX_ANSWERS {
            return Err(ResponseFault::Malformed("flood of control frames").into());
        }
        for _ in 0..std::mem::take(&mut control.unacknowledged_settings) {
            cipher.encrypt(APPLICATION_DATA, &[&frame::SETTINGS_ACK], &mut wire.client);
        }
        for payload in control.unacknowledged_pings.drain(..) {
            cipher.encrypt(
                APPLICATION_DATA,
                &[&frame::PING_ACK_HEADER, &payload],
                &mut wire.client,
            );
        }
        while let Some(body) = self.unsent_body.as_mut().filter(|_| wire.written() < full) {
            let length = control.spend(body.len().min(frame::MAX_DATA));
            let last = length == body.len();
            if length == 0 && !last {
                break;
            }
            cipher.encrypt(
                APPLICATION_DATA,
                &[&frame::data_header(length, last), &body[..length]],
                &mut wire.client,
            );
            body.advance(length);
            if last {
                (self.unsent_body, self.request_end) = (None, wire.written());
            }
        }
        wire.send().await?;
        Ok(self.unsent_body.is_some() && wire.written() >= full)
    }

    fn read(&mut self, mut records: Records) -> Result<(), ProveError> {
        if self.connection.wire.received() > self.limits.max_response {
            return Err(ProveError::ResponseTooLong(self.limits.max_response));
        }
        for record in &mut records {
            let plaintext = match self.connection.downlink.read(&record) {
                Err(ResponseFault::Alert(_)) if self.is_complete() => continue,
                plaintext => plaintext?,
            };
            self.plaintext_watch.feed(&plaintext);
            self.connection.parser.push(plaintext);
            while !self.is_complete() {
                let Some(item) = self.connection.parser.next()? else { break };
                self.note(item);
            }
        }
        if records.is_empty() { Ok(()) } else { Err(ProveError::unexpected_message()) }
    }

    fn note(&mut self, item: Item) {
        match self.connection.control.note(item) {
            Some(Item::Head { status, headers }) => {
                self.content_watch.inspect(&headers);
                (self.head, self.has_news) = (Some((status, headers)), true);
            }
            Some(Item::Aside(headers)) => self.content_watch.inspect(&headers),
            Some(Item::Data(data)) if self.status() >= Some(300) => self.error_body.extend(&data),
            Some(Item::Data(data)) => {
                self.content_watch.feed(&data);
                self.has_news = true;
            }
            Some(Item::Pong(payload)) => self.acknowledged |= payload == self.ping,
            _ => {}
        }
    }

    fn check_secrecy(&self) -> Result<(), ProveError> {
        if self.plaintext_watch.seen() || self.content_watch.seen() {
            Err(ProveError::CredentialEchoed)
        } else {
            Ok(())
        }
    }

    /// Reads the rest of an error. Its status is worth passing on even if its body never comes.
    async fn read_error(&mut self, mut outcome: Result<(), ProveError>) -> Option<UpstreamReply> {
        while outcome.is_ok()
            && !self.connection.parser.ended()
            && self.error_body.len() <= MAX_ERROR_BODY
        {
            outcome = self.step().await;
        }
        let whole = self.connection.parser.ended() && self.error_body.len() <= MAX_ERROR_BODY;
        let body = whole.then(|| std::mem::take(&mut self.error_body).into());
        self.head.take().map(|(status, headers)| self.content_watch.scrub(status, headers, body))
    }
}
