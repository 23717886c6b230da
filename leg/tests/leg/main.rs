//! `open` on the frozen legs in `vectors/leg/`, and on what can be made of them. The tests that
//! need a notary and a server are `earnest-notary`'s.

mod frozen;
mod tampering;
mod vector;
