//! A call as it will be sent, and its price.

use earnest_harness::{Manifest, Unserved};
use earnest_llm::{Call, with_stream_usage};
use earnest_money::{NoPrice, Quote};
use earnest_signed::B256;

#[derive(Clone, Debug)]
pub(crate) struct Priced {
    pub(crate) call: Call,
    pub(crate) digest: B256,
    pub(crate) quote: Quote,
    /// The digest of the manifest that gave the quote.
    pub(crate) manifest: B256,
    /// Whether the call now asks for usage that its sender did not.
    pub(crate) is_edited: bool,
}

impl Priced {
    /// Makes the one edit that a buyer ever makes: it asks for usage where the price needs it.
    pub(crate) fn new(manifest: &Manifest, mut call: Call) -> Result<Self, Unserved> {
        let mut quote = manifest.quote(&call);
        let is_edited = matches!(quote, Err(Unserved::NoPrice(NoPrice::NoUsage)));
        if is_edited {
            call.body = with_stream_usage(&call.body)?;
            quote = manifest.quote(&call);
        }
        Ok(Self {
            quote: quote?,
            digest: call.digest(),
            call,
            manifest: manifest.digest(),
            is_edited,
        })
    }
}
