//! Halves of characters.
//!
//! JSON can hold half of a UTF-16 pair, such as `\ud83d`, and a Rust string cannot. An agent sends one
//! when it cuts a text in an emoji, and a stream when it splits an emoji between two events.

use std::ops::RangeInclusive;

const HIGH: RangeInclusive<u16> = 0xd800..=0xdbff;
const LOW: RangeInclusive<u16> = 0xdc00..=0xdfff;

/// The last 2,048 code points, which are for private use, each stand in for one half.
const STAND_INS: u32 = 0x10_f800;

/// `json` with the replacement character for each half. `None` if it has none.
pub fn drop_lone_surrogates(json: &[u8]) -> Option<Vec<u8>> {
    replace(json, |_| char::REPLACEMENT_CHARACTER)
}

/// `json` with a stand-in for each half, which [`join_halves`] takes back. `None` if it has none.
pub(crate) fn stand_in_for_lone_surrogates(json: &[u8]) -> Option<Vec<u8>> {
    let stand_in = |half: u16| char::from_u32(STAND_INS + u32::from(half - HIGH.start()));
    replace(json, |half| stand_in(half).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Makes a character of each pair of stand-ins, and the replacement character of any other.
pub(crate) fn join_halves(text: &str) -> String {
    let mut units = Vec::new();
    for c in text.chars() {
        match u32::from(c).checked_sub(STAND_INS) {
            Some(half) => units.push(HIGH.start() + half as u16),
            None => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16_lossy(&units)
}

fn replace(json: &[u8], with: impl Fn(u16) -> char) -> Option<Vec<u8>> {
    let unit_at = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut copied, mut next) = (Vec::new(), 0, 0);
    for at in memchr::memchr_iter(b'\\', json) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit_at(at) {
            Some(unit)
                if HIGH.contains(&unit) && unit_at(at + 6).is_some_and(|it| LOW.contains(&it)) =>
            {
                next = at + 12
            }
            Some(half) if HIGH.contains(&half) || LOW.contains(&half) => {
                mended.extend_from_slice(&json[copied..at]);
                mended.extend_from_slice(with(half).encode_utf8(&mut [0; 4]).as_bytes());
                copied = at + 6;
            }
            _ => {}
        }
    }
    (copied > 0).then(|| [&mended, &json[copied..]].concat())
}
