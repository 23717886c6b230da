//! Splits a stream of server-sent events, keeping each event's bytes.

use bytes::{Bytes, BytesMut};

/// Collects bytes until they hold a whole event. Lines end in LF or CRLF.
#[derive(Debug, Default)]
pub(crate) struct Splitter {
    buffer: BytesMut,
    line_start: usize,
    scanned: usize,
}

impl Splitter {
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next event, up to and including its blank line.
    pub(crate) fn next_event(&mut self) -> Option<Bytes> {
        while let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.scanned..]) {
            let end = self.scanned + offset + 1;
            if matches!(&self.buffer[self.line_start..end], b"\n" | b"\r\n") {
                (self.line_start, self.scanned) = (0, 0);
                return Some(self.buffer.split_to(end).freeze());
            }
            (self.line_start, self.scanned) = (end, end);
        }
        self.scanned = self.buffer.len();
        None
    }

    /// What is left at the end of a stream whose last event has no blank line.
    pub(crate) fn rest(&mut self) -> Option<Bytes> {
        Some(std::mem::take(self).buffer.freeze()).filter(|rest| !rest.is_empty())
    }
}

/// The event's name, which is empty if it has none.
pub(crate) fn name(event: &[u8]) -> &[u8] {
    let mut lines = event.split(|&byte| byte == b'\n');
    lines.find_map(|line| line.strip_prefix(b"event:")).unwrap_or_default().trim_ascii()
}

/// The event's `data` lines, joined. Empty for a comment.
pub(crate) fn data(event: &[u8]) -> Vec<u8> {
    let lines = event.split(|&byte| byte == b'\n');
    let data: Vec<_> =
        lines.filter_map(|line| line.strip_prefix(b"data:")).map(<[u8]>::trim_ascii).collect();
    data.join(&b'\n')
}
