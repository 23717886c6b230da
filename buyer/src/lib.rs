//! The buyer: pays, verifies and audits.
