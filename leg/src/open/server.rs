//! Turns the server's records into events, and holds them until the server has echoed the binding
//! PING.

use http::Method;

use crate::{
    Event, ResponseFault,
    downlink::Downlink,
    frame::PingPayload,
    record::Secret,
    response::{Item, ResponseParser},
};

pub(super) struct ServerCheck {
    downlink: Downlink,
    parser: ResponseParser,
    binding_ping: PingPayload,
    acknowledged: bool,
    pings: Vec<PingPayload>,
    events: Vec<Event>,
}

impl ServerCheck {
    pub fn new(method: &Method, secret: Secret, binding_ping: PingPayload) -> Self {
        let mut parser = ResponseParser::new();
        parser.expect(method);
        let downlink = Downlink::new(secret);
        Self {
            downlink,
            parser,
            binding_ping,
            acknowledged: false,
            pings: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Whatever follows a complete response, such as a farewell, is sealed but not read.
    pub fn read(&mut self, record: &[u8]) -> Result<(), ResponseFault> {
        if !self.is_complete() {
            self.parser.push(self.downlink.read(record)?);
        }
        while !self.is_complete() {
            let had_ended = self.parser.ended();
            let Some(item) = self.parser.next()? else { break };
            match item {
                Item::Head { status: status @ 200..300, headers } => {
                    self.events.push(Event::Head { status, headers })
                }
                Item::Head { status, .. } => return Err(ResponseFault::Status(status)),
                Item::Data(data) if !data.is_empty() => self.events.push(Event::Data(data)),
                Item::Ping(payload) => self.pings.push(payload),
                Item::Pong(payload) => self.acknowledged |= payload == self.binding_ping,
                Item::Data(_) | Item::Aside(_) | Item::Settings { .. } | Item::Window { .. } => {}
            }
            if self.parser.ended() && !had_ended {
                self.events.push(Event::End);
            }
        }
        Ok(())
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        if self.acknowledged { std::mem::take(&mut self.events) } else { Vec::new() }
    }

    /// The payloads of the PINGs that the server sent.
    pub fn pings(&self) -> &[PingPayload] {
        &self.pings
    }

    pub fn finish(&self) -> Result<(), ResponseFault> {
        match (self.acknowledged, self.parser.ended()) {
            (false, _) => Err(ResponseFault::Unacknowledged),
            (true, false) => Err(ResponseFault::Incomplete),
            (true, true) => Ok(()),
        }
    }

    fn is_complete(&self) -> bool {
        self.finish().is_ok()
    }
}
