//! Evidence of effort: whether a model worked as hard as its seller promised.
//!
//! A receipt proves who answered, not how hard the model worked. So a buyer mixes in questions that
//! a model gets right only by spending the compute, and bets on the answers.
//!
//! 1. An [`item`] is a whole request with its answer and a [`grader`]. A deal's terms commit to a
//!    [`pool`] of them, to a promised pass rate, and to a future round of a public [`beacon`].
//! 2. That round [`shuffle`]s the pool, so neither side chooses the questions.
//! 3. The [`screen`] takes items from the front until they show that the promise can be kept. Only
//!    then does the seller warrant anything, so a rigged pool wins nothing.
//! 4. The [`audit`] takes items from the back, among real requests. One bet releases payment when
//!    effort is confirmed, and another finds a deficit whenever it starts.
//! 5. A [`dispute`] bundle lets a notary, or anyone, replay all this from the seller's own receipts.
//!
//! Nothing that checks evidence does I/O or reads a clock, and no ruling rests on a float. The
//! method grew from Heartwood, whose own receipts [`heartwood`] verifies. [`examine`] checks a file of
//! any of these kinds, and reports on it.

pub mod audit;
pub mod beacon;
pub mod calibrate;
pub mod direct;
pub mod dispute;
pub mod examine;
pub mod generate;
pub mod grader;
pub mod heartwood;
pub mod item;
pub mod pool;
pub mod pool_file;
pub mod public_roots;
pub mod screen;
pub mod shuffle;
pub mod trust;
