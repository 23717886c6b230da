//! An SDK's tries that have placed no order.

use std::collections::HashMap;

use earnest_signed::B256;
use parking_lot::Mutex;

const LIMIT: usize = 100_000;

/// How many there are, by request and retry number. The next try of one must not be given the
/// answer of some earlier, identical call.
#[derive(Default)]
pub(crate) struct UnorderedTries(Mutex<HashMap<(B256, u32), u32>>);

impl UnorderedTries {
    pub(crate) fn add(&self, request: B256, retry: u32) {
        let mut tries = self.0.lock();
        if tries.len() >= LIMIT {
            tries.clear();
        }
        *tries.entry((request, retry)).or_default() += 1;
    }

    /// Removes one. False if there is none.
    pub(crate) fn take(&self, request: B256, retry: u32) -> bool {
        let mut tries = self.0.lock();
        let Some(count) = tries.remove(&(request, retry)) else { return false };
        tries.extend((count > 1).then_some(((request, retry), count - 1)));
        true
    }
}
