//! Another seller, from which a route buys.

use std::error::Error;

use earnest_harness::ReceiptFile;
use earnest_llm::Call;
use futures_util::future::BoxFuture;

/// Buys calls from one of the manifest's sellers.
pub trait Supplier: Send + Sync + 'static {
    /// Buys one call, and returns its verified receipt. An error is logged, and never shown to the
    /// proxy's own buyer.
    fn buy(&self, call: Call) -> BoxFuture<'_, Result<ReceiptFile, Box<dyn Error + Send + Sync>>>;
}
