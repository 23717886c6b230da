//! Evidence of effort: pools, graders, beacon, betting and dispute bundles.

pub mod grader;
pub mod item;
