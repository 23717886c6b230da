//! The server's HTTP/2 frames. Prover and verifier share this parser, so they cannot read a
//! response differently.

mod framing;
mod hpack;
mod huffman;

use bytes::{Bytes, BytesMut};
use http::{HeaderName, HeaderValue, Method};

use self::{
    framing::{Frame, RESERVED_BIT},
    hpack::HeaderDecoder,
};
use crate::{
    ResponseFault::{self, Malformed},
    codec::Cursor,
    frame::{self, PingPayload},
};

const SETTINGS_INITIAL_WINDOW_SIZE: u16 = 4;
const REFUSED_STREAM: u32 = 7;

pub(crate) type Headers = Vec<(String, String)>;

/// What a frame says.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Head {
        status: u16,
        headers: Headers,
    },
    /// The headers of a 1xx response, or trailers.
    Aside(Headers),
    Data(Bytes),
    Settings {
        initial_window: Option<u32>,
    },
    Window {
        stream: u32,
        increment: u32,
    },
    Ping(PingPayload),
    Pong(PingPayload),
}

/// Parses the frames of a connection that carries one response.
pub(crate) struct ResponseParser {
    input: BytesMut,
    decoder: HeaderDecoder,
    /// A header block that awaits CONTINUATION, and whether it ends the stream.
    block: Option<(BytesMut, bool)>,
    greeted: bool,
    phase: Phase,
    /// A response to HEAD declares a length that its body does not have.
    bodiless: bool,
}

#[derive(PartialEq)]
enum Phase {
    Head,
    Body { declared: Option<u64>, received: u64 },
    Ended,
}

impl ResponseParser {
    pub fn new() -> Self {
        Self {
            input: BytesMut::new(),
            decoder: HeaderDecoder::new(),
            block: None,
            greeted: false,
            phase: Phase::Head,
            bodiless: false,
        }
    }

    /// Says which method the response answers.
    pub fn expect(&mut self, method: &Method) {
        self.bodiless = method == Method::HEAD;
    }

    pub fn push(&mut self, plaintext: BytesMut) {
        self.input.unsplit(plaintext);
    }

    /// Whether the items so far include the stream's last.
    pub fn ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// Whether every byte pushed has been turned into items.
    pub fn is_drained(&self) -> bool {
        self.input.is_empty() && self.block.is_none()
    }

    /// The next item, or `None` until more is pushed.
    pub fn next(&mut self) -> Result<Option<Item>, ResponseFault> {
        while let Some(frame) = Frame::take(&mut self.input)? {
            if let Some(item) = self.interpret(frame)? {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn interpret(&mut self, frame: Frame) -> Result<Option<Item>, ResponseFault> {
        let in_order = self.greeted || (frame.kind == frame::SETTINGS && !frame.has(frame::ACK));
        if !in_order || self.block.is_some() != (frame.kind == frame::CONTINUATION) {
            return Err(Malformed("frame order"));
        }
        self.greeted = true;
        let ends = frame.has(frame::END_STREAM);
        match (frame.kind, frame.stream) {
            (frame::DATA, frame::STREAM) => self.data(frame.content()?.freeze(), ends).map(Some),
            (frame::HEADERS | frame::CONTINUATION, frame::STREAM) => {
                let complete = frame.has(frame::END_HEADERS);
                let (mut block, ends) = self.block.take().unwrap_or((BytesMut::new(), ends));
                block.unsplit(frame.content()?);
                if block.len() > self.decoder.budget() {
                    return Err(ResponseFault::HeadersTooLong);
                }
                if complete {
                    return self.headers(&block, ends).map(Some);
                }
                self.block = Some((block, ends));
                Ok(None)
            }
            (frame::DATA | frame::HEADERS | frame::CONTINUATION | frame::PUSH_PROMISE, _) => {
                Err(Malformed("stream"))
            }
            _ => self.control(&frame).ok_or(Malformed("control frame"))?,
        }
    }

    /// `None` if the frame is malformed.
    fn control(&self, frame: &Frame) -> Option<Result<Option<Item>, ResponseFault>> {
        let mut payload = Cursor(&frame.payload);
        let outcome = match (frame.kind, frame.stream) {
            (frame::SETTINGS, 0) if frame.has(frame::ACK) => Ok(None),
            (frame::SETTINGS, 0) => {
                let mut initial_window = None;
                while !payload.is_empty() {
                    if let (SETTINGS_INITIAL_WINDOW_SIZE, size) = (payload.u16()?, payload.u32()?) {
                        initial_window = Some(size);
                    }
                }
                Ok(Some(Item::Settings { initial_window }))
            }
            (frame::PING, 0) if frame.has(frame::ACK) => Ok(Some(Item::Pong(payload.array()?))),
            (frame::PING, 0) => Ok(Some(Item::Ping(payload.array()?))),
            (frame::WINDOW_UPDATE, stream @ (0 | frame::STREAM)) => {
                Ok(Some(Item::Window { stream, increment: payload.u32()? & !RESERVED_BIT }))
            }
            (frame::RST_STREAM, frame::STREAM) => match (payload.u32()?, &self.phase) {
                (_, Phase::Ended) => Ok(None),
                (REFUSED_STREAM, Phase::Head) => Err(ResponseFault::Declined),
                (code, _) => Err(ResponseFault::Reset(code)),
            },
            (frame::GOAWAY, 0) => {
                let (last_stream, _code) = (payload.u32()? & !RESERVED_BIT, payload.u32()?);
                let declined = last_stream < frame::STREAM && self.phase == Phase::Head;
                return Some(if declined { Err(ResponseFault::Declined) } else { Ok(None) });
            }
            (
                frame::SETTINGS
                | frame::PING
                | frame::WINDOW_UPDATE
                | frame::RST_STREAM
                | frame::GOAWAY,
                _,
            ) => return None,
            _ => return Some(Ok(None)),
        };
        payload.end().map(|()| outcome)
    }

    fn data(&mut self, data: Bytes, ends: bool) -> Result<Item, ResponseFault> {
        let Phase::Body { received, .. } = &mut self.phase else {
            return Err(Malformed("DATA frame"));
        };
        *received += data.len() as u64;
        if ends {
            self.end()?;
        }
        Ok(Item::Data(data))
    }

    fn headers(&mut self, block: &[u8], ends: bool) -> Result<Item, ResponseFault> {
        let mut headers = self.decoder.decode(block)?;
        let has_status = headers.first().is_some_and(|(name, _)| name == ":status");
        let status = has_status.then(|| headers.remove(0).1);
        let valid = |(name, value): &(String, String)| {
            HeaderName::from_lowercase(name.as_bytes()).is_ok()
                && HeaderValue::from_str(value).is_ok()
        };
        if !headers.iter().all(valid) {
            return Err(Malformed("header"));
        }
        let status = status
            .map(|text| text.parse::<http::StatusCode>().map_err(|_| Malformed("status")))
            .transpose()?;
        let item = match (&self.phase, status) {
            (Phase::Head, Some(status)) if status.is_informational() => Item::Aside(headers),
            (Phase::Head, Some(status)) => {
                let declared = headers
                    .iter()
                    .find(|(name, _)| name == "content-length")
                    .filter(|_| !self.bodiless);
                let declared = declared
                    .map(|(_, value)| value.parse().map_err(|_| Malformed("content-length")));
                self.phase = Phase::Body { declared: declared.transpose()?, received: 0 };
                Item::Head { status: status.as_u16(), headers }
            }
            (Phase::Body { .. }, None) if ends => Item::Aside(headers),
            _ => return Err(Malformed("HEADERS frame")),
        };
        if ends {
            self.end()?;
        }
        Ok(item)
    }

    fn end(&mut self) -> Result<(), ResponseFault> {
        match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Body { declared, received }
                if declared.is_none_or(|declared| declared == received) =>
            {
                Ok(())
            }
            _ => Err(Malformed("end of stream")),
        }
    }
}
