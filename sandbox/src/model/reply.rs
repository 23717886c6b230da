//! A reply, before it takes the shape of an API.

use std::time::Duration;

const BYTES_PER_TOKEN: usize = 4;

/// The length of a streamed piece, unless a script says otherwise.
const PIECE_BYTES: usize = 24;

#[derive(Default)]
pub(crate) struct ModelReply {
    pub(crate) thinking: Option<String>,
    /// The visible answer, or the tool's arguments.
    pub(crate) text: String,
    /// The tool that the reply calls.
    pub(crate) tool: Option<String>,
    pub(crate) hit_limit: bool,
    pub(crate) pace: Pace,
}

/// How a reply is streamed.
#[derive(Default)]
pub(crate) struct Pace {
    pub(crate) events: Option<usize>,
    pub(crate) pause: Duration,
    pub(crate) cut_after: Option<usize>,
}

impl ModelReply {
    pub(super) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn tool_call(name: &str, arguments: &serde_json::Value) -> Self {
        Self { tool: Some(name.to_owned()), ..Self::text(arguments.to_string()) }
    }

    /// Cuts the reply off after `limit` tokens, thinking included.
    pub(super) fn within(mut self, limit: Option<usize>) -> Self {
        let mut left = limit.unwrap_or(usize::MAX);
        for part in self.thinking.iter_mut().chain([&mut self.text]) {
            if tokens(part.len()) > left {
                part.truncate(part.floor_char_boundary(left * BYTES_PER_TOKEN));
                self.hit_limit = true;
            }
            left -= tokens(part.len());
        }
        self
    }

    pub(crate) fn thinking_tokens(&self) -> usize {
        self.thinking.as_ref().map_or(0, |text| tokens(text.len()))
    }

    pub(crate) fn output_tokens(&self) -> usize {
        self.thinking_tokens() + tokens(self.text.len())
    }

    /// The text, split for streaming.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = &str> {
        let length = self.text.len();
        let count = self.pace.events.unwrap_or(length.div_ceil(PIECE_BYTES)).min(length);
        let boundary = move |index: usize| self.text.floor_char_boundary(index * length / count);
        (0..count).map(move |index| &self.text[boundary(index)..boundary(index + 1)])
    }
}

pub(super) fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(BYTES_PER_TOKEN)
}
