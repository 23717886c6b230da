//! What Earnest knows of the LLM APIs. No other crate of the product names a field or a header of theirs.
//!
//! A [`Call`] goes to one [`Api`]. An [`Ask`] is what its body asks for, and a [`Reader`] turns the
//! reply into a [`Completion`]. A [`Template`] makes other requests in the shape of one. Each API's
//! own facts are in one module under `apis`.

mod apis;
mod ask;
mod call;
mod completion;
mod contained;
mod edit;
pub mod headers;
mod json;
pub mod models;
mod prompt;
mod provider;
mod reader;
mod sse;
#[cfg(test)]
mod tests;

pub use self::{
    apis::Api,
    ask::{Ask, InvalidRequest},
    call::{Call, MAX_BODY_BYTES, without_query},
    completion::{Completion, ToolCall, Usage},
    contained::NotSelfContained,
    edit::{Stencil, Template, with_stream_usage},
    prompt::{Prompt, TokenLimit},
    provider::{Provider, holds_version, path_after, without_version},
    reader::{Event, EventKind, Incomplete, Reader},
};
