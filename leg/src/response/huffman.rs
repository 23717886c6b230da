//! Takes the Huffman coding out of an HPACK block (RFC 7541, section 5.2).
//!
//! The HPACK decoder builds its Huffman table anew for each string, which costs more than the rest
//! of a leg. So it is given only plain strings, and the one table here is built once a thread.

use std::cell::RefCell;

use loona_hpack::{encoder::encode_integer, huffman::HuffmanDecoder};

thread_local! {
    static DECODER: RefCell<HuffmanDecoder> = RefCell::new(HuffmanDecoder::new());
}

/// An equal block with no Huffman-coded string, unless `block` is malformed.
pub(super) fn remove(mut block: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::with_capacity(2 * block.len());
    while let Some(&first) = block.first() {
        let (prefix_bits, is_literal) = match first {
            0x80.. => (7, false),
            0x40.. => (6, true),
            0x20.. => (5, false),
            _ => (4, true),
        };
        let (index, rest) = integer(block, prefix_bits)?;
        plain.extend(&block[..block.len() - rest.len()]);
        block = rest;
        // A literal has a value, and before it a name unless it gives the name's index.
        let strings = if is_literal { 1 + usize::from(index == 0) } else { 0 };
        for _ in 0..strings {
            block = copy_string(block, &mut plain)?;
        }
    }
    Some(plain)
}

fn copy_string<'a>(block: &'a [u8], plain: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (length, rest) = integer(block, 7)?;
    let (string, rest) = rest.split_at_checked(length)?;
    let string = match block[0] & 0x80 {
        0 => string.to_vec(),
        _ => DECODER.with_borrow_mut(|decoder| decoder.decode(string)).ok()?,
    };
    plain.extend(encode_integer(string.len(), 7));
    plain.extend(string);
    Some(rest)
}

/// An integer of at most five bytes, as the decoder allows, and what follows it.
fn integer(block: &[u8], prefix_bits: u8) -> Option<(usize, &[u8])> {
    let (first, rest) = block.split_first()?;
    let full = (1 << prefix_bits) - 1;
    if usize::from(*first) & full < full {
        return Some((usize::from(*first) & full, rest));
    }
    let (digits, rest) = rest.split_at(1 + rest.iter().take(4).position(|byte| byte & 0x80 == 0)?);
    Some((
        full + digits.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)),
        rest,
    ))
}

#[cfg(test)]
mod tests {
    use loona_hpack::Decoder;

    use super::*;

    /// The first response of RFC 7541, appendix C.6, whose every string is Huffman-coded.
    const RESPONSE: &[u8] = b"\x48\x82\x64\x02\x58\x85\xae\xc3\x77\x1a\x4b\x61\x96\xd0\x7a\xbe\x94\x10\x54\xd4\x44\
        \xa8\x20\x05\x95\x04\x0b\x81\x66\xe0\x82\xa6\x2d\x1b\xff\x6e\x91\x9d\x29\xad\x17\x18\x63\xc7\x8f\x0b\x97\xc8\
        \xe9\xae\x82\xae\x43\xd3";

    #[test]
    fn a_block_decodes_alike_with_and_without_its_huffman_coding_however_it_is_damaged() {
        let decode = |block: &[u8]| Decoder::new().decode(block).ok();
        assert_eq!(
            decode(&remove(RESPONSE).unwrap()).unwrap()[0],
            (b":status".to_vec(), b"302".to_vec())
        );
        for place in 0..RESPONSE.len() {
            for byte in [0x00, 0x10, 0x3f, 0x7f, 0x81, 0xff] {
                let mut damaged = RESPONSE.to_vec();
                damaged[place] = byte;
                for block in [&damaged[..], &damaged[..=place]] {
                    assert_eq!(
                        remove(block).and_then(|plain| decode(&plain)),
                        decode(block),
                        "{block:x?}"
                    );
                }
            }
        }
    }
}
