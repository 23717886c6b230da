//! Earnest's signed structures, harness graphs, pricing and receipt verification.
