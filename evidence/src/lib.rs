//! Evidence of effort: pools, graders, beacon, betting and dispute bundles.

pub mod audit;
pub mod beacon;
pub mod generate;
pub mod grader;
pub mod heartwood;
pub mod item;
pub mod pool;
pub mod screen;
pub mod shuffle;
