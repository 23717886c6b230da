//! Version 1 of the rules, where version 2 differs. Nothing here may change: receipts that were
//! sold under it must keep their verdicts, mistakes included.

mod reply;
mod request;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    reply::{read_event, read_plain},
    request::survey,
};
