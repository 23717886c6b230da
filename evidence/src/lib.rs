//! Evidence of effort: pools, graders, beacon, betting and dispute bundles.
