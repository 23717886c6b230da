//! An embedded chain, beacon and provider, and sellers that cheat.
