//! Which refused request features the seller has been told of.

use std::collections::HashSet;

use earnest_escrow::method::MAX_WANTED_NAMES;
use parking_lot::Mutex;

/// An agent can invent any number of names, and the seller hears of no more than this.
const MAX_NAMES: usize = 256;

#[derive(Default)]
pub(crate) struct WantedFeatures(Mutex<HashSet<String>>);

impl WantedFeatures {
    /// Those of `names` that are news, which they are only once.
    pub(crate) fn news(&self, names: &[String]) -> Vec<String> {
        let mut told = self.0.lock();
        let is_news = |name: &&String| told.len() < MAX_NAMES && told.insert((*name).clone());
        names.iter().filter(is_news).take(MAX_WANTED_NAMES).cloned().collect()
    }
}
