//! The server's HTTP/2 frames. Prover and verifier share this parser, so they cannot read a
//! response differently.

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderName, HeaderValue, Method};

use crate::{
    ResponseFault::{self, Malformed},
    codec::Cursor,
    frame::{self, PingPayload},
};

/// The default, which the preface does not raise.
const MAX_FRAME: usize = 1 << 14;
/// For all of a response's header blocks together, encoded and decoded alike.
const MAX_HEADERS: usize = 128 << 10;
const HEADER_TABLE_SIZE: usize = 4096;
const SETTINGS_INITIAL_WINDOW_SIZE: u16 = 4;
const REFUSED_STREAM: u32 = 7;
const RESERVED_BIT: u32 = 1 << 31;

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
    decoder: loona_hpack::Decoder<'static>,
    /// A header block that awaits CONTINUATION, and whether it ends the stream.
    block: Option<(BytesMut, bool)>,
    header_budget: usize,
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

struct Frame {
    kind: u8,
    flags: u8,
    stream: u32,
    payload: BytesMut,
}

impl ResponseParser {
    pub fn new() -> Self {
        let mut decoder = loona_hpack::Decoder::new();
        decoder.set_max_allowed_table_size(HEADER_TABLE_SIZE);
        Self {
            input: BytesMut::new(),
            decoder,
            block: None,
            header_budget: MAX_HEADERS,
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
        while let Some(frame) = self.next_frame()? {
            if let Some(item) = self.interpret(frame)? {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn next_frame(&mut self) -> Result<Option<Frame>, ResponseFault> {
        let mut cursor = Cursor(&self.input);
        let (Some(length), Some([kind, flags]), Some(stream)) =
            (cursor.length(3), cursor.array(), cursor.u32())
        else {
            return Ok(None);
        };
        if length > MAX_FRAME {
            return Err(Malformed("frame length"));
        }
        if cursor.take(length).is_none() {
            return Ok(None);
        }
        self.input.advance(frame::HEADER);
        Ok(Some(Frame {
            kind,
            flags,
            stream: stream & !RESERVED_BIT,
            payload: self.input.split_to(length),
        }))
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
                if block.len() > self.header_budget {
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
        let mut headers = self.decode(block)?;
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

    fn decode(&mut self, block: &[u8]) -> Result<Headers, ResponseFault> {
        let mut headers = Vec::new();
        let mut budget = Some(self.header_budget);
        let block = crate::huffman::remove(block).ok_or(Malformed("header block"))?;
        let decoded = self.decoder.decode_with_cb(&block, |name, value| {
            // One byte can recall a field of 4 KiB, so nothing is copied once the budget is spent.
            budget = budget.and_then(|left| left.checked_sub(name.len() + value.len() + 32));
            if budget.is_some() {
                headers.push((
                    String::from_utf8_lossy(&name).into(),
                    String::from_utf8_lossy(&value).into(),
                ));
            }
        });
        decoded.map_err(|_| Malformed("header block"))?;
        self.header_budget = budget.ok_or(ResponseFault::HeadersTooLong)?;
        Ok(headers)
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

impl Frame {
    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The payload of a DATA, HEADERS or CONTINUATION frame, without padding and priority.
    fn content(mut self) -> Result<BytesMut, ResponseFault> {
        let padded = self.kind != frame::CONTINUATION && self.has(frame::PADDED);
        let prioritised = self.kind == frame::HEADERS && self.has(frame::PRIORITY);
        let start = usize::from(padded) + 5 * usize::from(prioritised);
        let padding =
            self.payload.first().filter(|_| padded).map_or(0, |&length| usize::from(length));
        let length = self.payload.len().checked_sub(start + padding).ok_or(Malformed("padding"))?;
        self.payload.advance(start);
        self.payload.truncate(length);
        Ok(self.payload)
    }
}
