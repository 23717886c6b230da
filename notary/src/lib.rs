//! The notary: relays, seals and rules.
