//! The request features that buyers have been refused, counted for the seller to see.
//!
//! Anyone can report any name, so all of this is bounded.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use earnest_escrow::method::{Code, MAX_WANTED_NAMES, Refusal};
use earnest_service::Reading;
use parking_lot::Mutex;

const MAX_NAME_BYTES: usize = 64;

/// How many names are kept, and how many are logged in a [`LOG_PERIOD`].
const MAX_NAMES: usize = 256;
const LOG_PERIOD: Duration = Duration::from_secs(60 * 60);

/// Clones share their counts.
#[derive(Clone, Default)]
pub(crate) struct Wanted(Arc<Mutex<Tally>>);

#[derive(Default)]
struct Tally {
    /// The one wanted longest ago is first, and makes way for a new one however high its count, so
    /// that no junk can hold on to its place.
    counts: VecDeque<(String, u64)>,
    /// When each of the latest lines was logged.
    logged: VecDeque<Instant>,
}

impl Wanted {
    /// Takes a buyer's list of the features that it has refused by itself.
    pub(crate) fn report(&self, names: &[String]) -> Result<(), Refusal> {
        if names.len() > MAX_WANTED_NAMES {
            return Err(Code::BadRequest.because(format!("send at most {MAX_WANTED_NAMES} names")));
        }
        self.note(names);
        Ok(())
    }

    /// Counts the features of one refused request, and drops any that is not a plain name.
    pub(crate) fn note(&self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        for name in names.into_iter().take(MAX_WANTED_NAMES) {
            let name = name.as_ref();
            if is_plain(name) && self.0.lock().count(name, Instant::now()) {
                tracing::info!(name, "a buyer wants a request feature that the manifest refuses");
            }
        }
    }

    pub(crate) fn readings(&self) -> Vec<Reading> {
        let reading = |(name, count): &(String, u64)| {
            Reading::new("earnest_proxy_wanted_total", "Refused request features", *count)
                .labelled("name", name)
        };
        self.0.lock().counts.iter().map(reading).collect()
    }
}

impl Tally {
    /// True if the name is to be logged.
    fn count(&mut self, name: &str, now: Instant) -> bool {
        let place = self.counts.iter().position(|(known, _)| known == name);
        let earlier = place.and_then(|place| self.counts.remove(place));
        self.counts.push_back((name.into(), earlier.map_or(1, |(_, count)| count + 1)));
        if self.counts.len() > MAX_NAMES {
            self.counts.pop_front();
        }
        self.logged.retain(|&at| now - at < LOG_PERIOD);
        let is_news = place.is_none() && self.logged.len() < MAX_NAMES;
        self.logged.extend(is_news.then_some(now));
        is_news
    }
}

fn is_plain(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junk_floods_neither_memory_nor_the_log_and_makes_way_for_a_later_name() {
        let (mut tally, start) = (Tally::default(), Instant::now());
        let junk = (0..3 * MAX_NAMES).flat_map(|number| [number; 5]);
        let lines = junk.filter(|number| tally.count(&number.to_string(), start)).count();
        assert_eq!((lines, tally.counts.len()), (MAX_NAMES, MAX_NAMES));

        assert!(!tally.count("soon", start));
        assert!(tally.count("later", start + LOG_PERIOD));
        let kept: Vec<_> = tally.counts.range(MAX_NAMES - 2..).cloned().collect();
        assert_eq!(kept, [("soon".into(), 1), ("later".into(), 1)]);
    }
}
