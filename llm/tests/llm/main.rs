//! Requests and replies as providers and agents write them, under the current rules.

mod agents;
mod replies;
mod requests;
mod usage;
