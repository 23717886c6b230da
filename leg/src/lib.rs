//! One attested HTTPS call: seal, opening, verifier and prover.
