//! Checks a leg. The verdict depends only on the bytes, never on how they were cut into bursts.

mod client;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub(crate) mod handshake;
mod hello;
mod server;

use bytes::Bytes;
use rustls_pki_types::ServerName;

use self::{client::ClientCheck, server::ServerCheck};
use crate::{
    Anchors, Burst, Error, HandshakeFault, Leg, Opening, Request, RequestFault, Seal, SealFault,
    SignedSeal, Tally, frame, leg,
    record::{Cipher, Records, Secret},
    request::server_name,
};

/// Checks that `leg` is a complete, successful call of `request`, and returns the response.
pub fn open(anchors: &Anchors, request: &Request, leg: &Leg) -> Result<Response, Error> {
    let mut opener = Opener::new(anchors, request, &leg.opening)?;
    let events = opener.push(&leg.to_burst())?;
    let opened = opener.finish()?;
    let (mut status, mut headers, mut chunks) = (0, Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::Head { status: code, headers: fields } => (status, headers) = (code, fields),
            Event::Data(chunk) => chunks.push(chunk),
            Event::End => {}
        }
    }
    Ok(Response { status, headers, body: leg::join(chunks.iter()), opened })
}

/// An attested response.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Its status, from 200 to 299.
    pub status: u16,
    /// Its headers, in order.
    pub headers: Vec<(String, String)>,
    /// Its body.
    pub body: Bytes,
    /// The leg that attests it.
    pub opened: Opened,
}

/// A leg that has passed every check.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opened {
    /// Its last seal.
    pub seal: SignedSeal,
    /// Its [`Leg::digest`], found without hashing the ciphertext again.
    pub digest: [u8; 32],
}

/// An attested part of a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Comes first, and once.
    Head {
        /// From 200 to 299.
        status: u16,
        /// In order, with lowercase names.
        headers: Vec<(String, String)>,
    },
    /// More of the body, never empty.
    Data(Bytes),
    /// The server ended the response.
    End,
}

/// Checks a leg burst by burst. After one failure, every call returns that failure.
pub struct Opener {
    anchors: Anchors,
    request: Request,
    name: ServerName<'static>,
    head: Vec<u8>,
    opening: Opening,
    client: Direction,
    server: Direction,
    last_seal: Option<SignedSeal>,
    /// Present once the handshake has passed.
    exchange: Option<Box<(ClientCheck, ServerCheck)>>,
    failure: Option<Error>,
}

#[derive(Default)]
struct Direction {
    tally: Tally,
    records: Records,
}

impl Opener {
    /// Fails if `request` could not have been sent.
    pub fn new(anchors: &Anchors, request: &Request, opening: &Opening) -> Result<Self, Error> {
        Ok(Self {
            name: server_name(&request.host)?,
            head: request.head()?,
            anchors: anchors.clone(),
            request: request.clone(),
            opening: opening.clone(),
            client: Direction::default(),
            server: Direction::default(),
            last_seal: None,
            exchange: None,
            failure: None,
        })
    }

    /// Checks the next burst, and returns what it newly attests.
    pub fn push(&mut self, burst: &Burst) -> Result<Vec<Event>, Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.advance(burst).inspect_err(|failure| self.failure = Some(failure.clone()))
    }

    /// Succeeds if the bursts made a whole request and a whole 2xx response.
    pub fn finish(self) -> Result<Opened, Error> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        let seal = self.last_seal.ok_or(SealFault::Missing)?;
        let (client, server) = *self.exchange.ok_or(HandshakeFault::Incomplete)?;
        if !client.is_complete() {
            return Err(RequestFault::Incomplete.into());
        }
        server.finish()?;
        if !self.client.records.is_empty() || !server.pings().starts_with(client.pongs()) {
            return Err(RequestFault::Stray.into());
        }
        Ok(Opened {
            digest: leg::digest(&self.opening, &seal, seal.seal.client, seal.seal.server),
            seal,
        })
    }

    fn advance(&mut self, burst: &Burst) -> Result<Vec<Event>, Error> {
        self.check_seal(burst)?;
        self.client.records.push(&burst.client);
        self.server.records.push(&burst.server);
        if self.exchange.is_none() {
            self.exchange = match self.check_handshake(&burst.seal.seal) {
                Err(Error::Handshake(HandshakeFault::Incomplete)) => None,
                outcome => Some(Box::new(outcome?)),
            };
        }
        let Some((client, server)) = self.exchange.as_deref_mut() else { return Ok(Vec::new()) };
        self.client.records.try_for_each(|record| client.read(&record))?;
        self.server.records.try_for_each(|record| server.read(&record))?;
        Ok(if client.is_complete() { server.take_events() } else { Vec::new() })
    }

    fn check_seal(&mut self, burst: &Burst) -> Result<(), SealFault> {
        self.anchors.verify_seal(&burst.seal)?;
        let seal = &burst.seal.seal;
        if (&seal.host, seal.port) != (&self.request.host, self.request.port) {
            return Err(SealFault::WrongHost);
        }
        let connection = |signed: &SignedSeal| (signed.notary, signed.seal.opened_at_ms);
        if self.last_seal.as_ref().is_some_and(|last| connection(last) != connection(&burst.seal)) {
            return Err(SealFault::Discontinuous);
        }
        self.client.tally.add(&burst.client);
        self.server.tally.add(&burst.server);
        if (self.client.tally.extent(), self.server.tally.extent()) != (seal.client, seal.server) {
            return Err(SealFault::WrongBytes);
        }
        self.last_seal = Some(burst.seal.clone());
        Ok(())
    }

    /// Consumes the handshake's records only if it passes.
    fn check_handshake(&mut self, seal: &Seal) -> Result<(ClientCheck, ServerCheck), Error> {
        let (mut client, mut server) = (self.client.records.clone(), self.server.records.clone());
        let handshake = handshake::read(&mut client, &mut server, &self.name, &self.opening)?;
        handshake.authenticate(&self.anchors, &self.name, seal.opened_at_ms / 1000)?;
        (self.client.records, self.server.records) = (client, server);

        let (suite, opening) = (handshake.suite, &self.opening);
        let head_cipher = Cipher::new(suite, &opening.head_key, &opening.head_iv)
            .ok_or(HandshakeFault::Opening)?;
        let body_secret =
            Secret::new(suite, &opening.body_secret).ok_or(HandshakeFault::Opening)?;
        let response_secret =
            Secret::new(suite, &opening.response_secret).ok_or(HandshakeFault::Opening)?;
        let ping = frame::binding_ping(&body_secret, &self.request.body);
        let client = ClientCheck::new(
            &self.request,
            std::mem::take(&mut self.head),
            head_cipher,
            body_secret,
            ping,
        );
        Ok((client, ServerCheck::new(&self.request.method, response_secret, ping)))
    }
}
