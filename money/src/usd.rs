//! Dollar amounts as people write them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, de};
use serde_with::SerializeDisplay;

/// Millionths of a dollar, written as a decimal such as `"0.25"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay)]
pub struct Usd(pub u64);

const MILLION: u64 = 1_000_000;

/// Reads a decimal with at most six places as millionths, with no rounding.
pub fn millionths(text: &str) -> Result<u64, InvalidDecimal> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = format!("{whole}{fraction:0<6}");
    let well_formed = whole.len() + fraction.len() > 0
        && fraction.len() <= 6
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    // Books hold amounts as signed 64-bit integers.
    let amount = digits.parse::<i64>().ok().filter(|_| well_formed);
    amount.map(i64::unsigned_abs).ok_or_else(|| InvalidDecimal(text.into()))
}

/// The text is not a plain decimal.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a decimal such as 0.25, with at most six places and under nine trillion")]
pub struct InvalidDecimal(String);

impl FromStr for Usd {
    type Err = InvalidDecimal;

    fn from_str(text: &str) -> Result<Self, InvalidDecimal> {
        millionths(text.strip_prefix('$').unwrap_or(text)).map(Self)
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:06}", self.0 % MILLION);
        f.pad(&format!("${}.{:0<2}", self.0 / MILLION, fraction.trim_end_matches('0')))
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl de::Visitor<'_> for Text {
            type Value = Usd;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("dollars in quotes, such as \"0.25\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Usd, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_read_exactly_and_print_back() {
        for (text, amount, printed) in [
            ("0.000001", 1, "$0.000001"),
            (".5", 500_000, "$0.50"),
            ("$12", 12_000_000, "$12.00"),
            ("0.29", 290_000, "$0.29"),
        ] {
            assert_eq!(text.parse(), Ok(Usd(amount)));
            assert_eq!(Usd(amount).to_string(), printed);
        }
    }

    #[test]
    fn anything_that_would_need_a_guess_is_refused() {
        for text in
            ["", ".", "-1", "+1", "1,5", "1e3", "0.0000001", "1.2.3", "99999999999999999999"]
        {
            assert_eq!(text.parse::<Usd>(), Err(InvalidDecimal(text.into())));
        }
    }
}
