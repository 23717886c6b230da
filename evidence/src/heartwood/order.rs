//! The order in which a receipt must have used its pool.

use rand_mt::Mt;

use super::{Receipt, Refusal, Version};
use crate::shuffle;

pub(super) fn of(receipt: &Receipt) -> Result<Vec<u32>, Refusal> {
    let randomness = receipt.beacon.randomness.as_ref().ok_or(Refusal::NoBeacon)?;
    let key = shuffle::key(&receipt.pool.commitment, randomness);
    Ok(match receipt.version {
        Version::V0_1 => python_shuffle(&key, receipt.pool.size),
        Version::V0_2 | Version::V0_3 => shuffle::order(&key, receipt.pool.size),
    })
}

/// CPython's `random.Random(seed).shuffle`, with the key's first eight bytes as the seed.
fn python_shuffle(key: &[u8; 32], size: u32) -> Vec<u32> {
    let (halves, _) = key.as_chunks::<4>();
    let (high, low) = (u32::from_be_bytes(halves[0]), u32::from_be_bytes(halves[1]));
    let mut twister =
        if high == 0 { Mt::new_with_key([low]) } else { Mt::new_with_key([low, high]) };
    shuffle::fisher_yates(size, |bound| {
        loop {
            let draw = twister.next_u32() >> bound.leading_zeros();
            if draw < bound {
                break draw;
            }
        }
    })
}
