//! Cuts the server's plaintext into frames.

use bytes::{Buf, BytesMut};

use crate::{
    ResponseFault::{self, Malformed},
    codec::Cursor,
    frame,
};

/// The default, which the preface does not raise.
const MAX_FRAME: usize = 1 << 14;
pub(super) const RESERVED_BIT: u32 = 1 << 31;

pub(super) struct Frame {
    pub kind: u8,
    flags: u8,
    pub stream: u32,
    pub payload: BytesMut,
}

impl Frame {
    /// Takes a frame off the front of `input`, if all of it is there.
    pub fn take(input: &mut BytesMut) -> Result<Option<Self>, ResponseFault> {
        let mut cursor = Cursor(input);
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
        input.advance(frame::HEADER);
        Ok(Some(Self {
            kind,
            flags,
            stream: stream & !RESERVED_BIT,
            payload: input.split_to(length),
        }))
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The payload of a DATA, HEADERS or CONTINUATION frame, without padding and priority.
    pub fn content(mut self) -> Result<BytesMut, ResponseFault> {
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
