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
mod partial;
mod prompt;
mod provider;
mod reader;
mod shape;
mod sse;
mod v1;
mod verifier;

pub use self::{
    apis::Api,
    ask::{Ask, CacheLife, InvalidRequest},
    call::{Call, MAX_BODY_BYTES, without_query},
    completion::{Completion, ToolCall, Usage},
    contained::NotSelfContained,
    edit::{Stencil, Template, with_stream_usage},
    json::mend::drop_lone_surrogates,
    prompt::{Prompt, TokenLimit},
    provider::{Provider, path_after, without_version},
    reader::{Event, EventKind, Incomplete, Reader},
    verifier::Verifier,
};
