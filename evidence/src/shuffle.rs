//! Heartwood's shuffle: an order of a pool that nobody can tell before the beacon speaks.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

/// The shuffle's key, from a pool's commitment and the beacon's randomness, both as text.
pub fn key(commitment: &str, randomness: &str) -> [u8; 32] {
    Sha256::digest(format!("{commitment}|{randomness}")).into()
}

/// The numbers below `size`, in the order that `key` gives them.
pub fn order(key: &[u8; 32], size: u32) -> Vec<u32> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    let mut words = (0u64..).flat_map(|counter| {
        let block = mac.clone().chain_update(counter.to_be_bytes()).finalize().into_bytes();
        let (words, _) = block.as_chunks::<8>();
        std::array::from_fn::<_, 4, _>(|i| u64::from_be_bytes(words[i]))
    });
    fisher_yates(size, |bound| {
        let bound = u64::from(bound);
        // The top 2^64 mod bound values would favour small results.
        let largest_fair = u64::MAX - bound.wrapping_neg() % bound;
        let word = words.find(|&word| word <= largest_fair).expect("the stream has no end");
        (word % bound) as u32
    })
}

/// Shuffles the numbers below `size` from the back, with `below(m)` drawing uniformly below `m`.
pub(crate) fn fisher_yates(size: u32, mut below: impl FnMut(u32) -> u32) -> Vec<u32> {
    let mut order: Vec<u32> = (0..size).collect();
    for i in (1..size).rev() {
        order.swap(i as usize, below(i + 1) as usize);
    }
    order
}
