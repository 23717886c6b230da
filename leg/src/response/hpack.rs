//! Decodes a response's header blocks, within one budget for them all.

use super::{Headers, huffman};
use crate::ResponseFault::{self, Malformed};

const MAX_HEADERS: usize = 128 << 10;
const TABLE_SIZE: usize = 4096;
/// What RFC 7541 counts for each field, besides its name and value.
const FIELD_OVERHEAD: usize = 32;

pub(super) struct HeaderDecoder {
    decoder: loona_hpack::Decoder<'static>,
    budget: usize,
}

impl HeaderDecoder {
    pub fn new() -> Self {
        let mut decoder = loona_hpack::Decoder::new();
        decoder.set_max_allowed_table_size(TABLE_SIZE);
        Self { decoder, budget: MAX_HEADERS }
    }

    /// The most that the next block may take, encoded and decoded alike.
    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn decode(&mut self, block: &[u8]) -> Result<Headers, ResponseFault> {
        let (mut headers, mut budget) = (Vec::new(), Some(self.budget));
        let block = huffman::remove(block).ok_or(Malformed("header block"))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let decoded = self.decoder.decode_with_cb(&block, |name, value| {
            // One byte can recall a field of 4 KiB, so nothing is copied once the budget is spent.
            let size = name.len() + value.len() + FIELD_OVERHEAD;
            budget = budget.and_then(|left| left.checked_sub(size));
            if budget.is_some() {
                headers.push((text(&name), text(&value)));
            }
        });
        decoded.map_err(|_| Malformed("header block"))?;
        self.budget = budget.ok_or(ResponseFault::HeadersTooLong)?;
        Ok(headers)
    }
}
