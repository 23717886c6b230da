//! Exact arithmetic on a price file's numbers. Whatever rounds, rounds up.

use std::str::FromStr;

use crate::{Multiplier, Usd, millionths};

const MILLION: u128 = 1_000_000;
const PLACES: u32 = 24;
/// A billion, which no price or token limit reaches.
const TOO_LARGE: u128 = 10u128.pow(PLACES + 9);

/// A number that is not negative, in units of 10^-24.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost(u128);

/// A share that is added to each price, such as `10%`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Margin {
    millionths: u64,
}

/// The text is not a margin.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a percentage with its sign, such as 10% or 2.5%")]
pub struct InvalidMargin;

impl Cost {
    pub const ONE: Self = Self(10u128.pow(PLACES));

    /// Reads a decimal, with an exponent or without.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (is_negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = [whole, fraction].concat();
        let is_decimal = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let exponent = exponent.parse::<i16>().ok().filter(|_| is_decimal);
        let exponent = exponent.ok_or("is not a number")?;

        let length = whole.len().saturating_add_signed(PLACES as isize + isize::from(exponent));
        let (kept, dropped) = digits.split_at(length.min(digits.len()));
        let units = format!("0{kept}{}", "0".repeat(length - kept.len())).parse::<u128>().ok();
        let units = units.filter(|&units| units < TOO_LARGE).ok_or("is too large")?;
        match units + u128::from(dropped.bytes().any(|digit| digit != b'0')) {
            1.. if is_negative => Err("is negative, which stands for a price that varies"),
            units => Ok(Self(units)),
        }
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// The number itself, if it is whole.
    pub fn count(self) -> Option<u64> {
        self.0.is_multiple_of(Self::ONE.0).then_some((self.0 / Self::ONE.0) as u64)
    }

    /// The price of `quantity` things that each cost this many dollars. `None` if it is too large.
    pub fn price_rounded_up(self, quantity: u128, margin: Margin) -> Option<Usd> {
        let with_margin = self.0.checked_mul(MILLION + u128::from(margin.millionths))?;
        let price = i64::try_from(with_margin.div_ceil(Self::ONE.0 / quantity)).ok()?;
        Some(Usd(price.unsigned_abs()))
    }

    /// How many times `base` this is. `None` if `base` is zero or the factor too large.
    pub fn over_rounded_up(self, base: Self) -> Option<Multiplier> {
        let scaled = self.0.checked_mul(MILLION).filter(|_| !base.is_zero())?;
        scaled.div_ceil(base.0).try_into().ok().map(Multiplier)
    }
}

impl FromStr for Margin {
    type Err = InvalidMargin;

    /// The sign is required, since `0.1` might mean a tenth or a thousandth.
    fn from_str(text: &str) -> Result<Self, InvalidMargin> {
        let percent = text.strip_suffix('%').and_then(|number| millionths(number.trim()).ok());
        percent.map(|percent| Self { millionths: percent.div_ceil(100) }).ok_or(InvalidMargin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(text: &str, margin: &str) -> Result<Option<u64>, &'static str> {
        let price = Cost::parse(text)?.price_rounded_up(MILLION, margin.parse().unwrap());
        Ok(price.map(|price| price.0))
    }

    #[test]
    fn a_number_is_read_from_its_text_and_rounded_up_once() {
        for (text, margin, expected) in [
            ("3e-06", "10%", 3_300_000),
            ("0.000003", "10%", 3_300_000),
            ("30E-7", "0%", 3_000_000),
            ("2.9e-07", "0%", 290_000),
            ("4.0000000000000003e-07", "0%", 400_001),
            ("1.5e-12", "2.5%", 2),
            ("1e-400", "0%", 1),
            ("1e+0", "0%", 1_000_000_000_000),
            ("-0.0", "50%", 0),
        ] {
            assert_eq!(rate(text, margin), Ok(Some(expected)), "{text}");
        }
    }

    #[test]
    fn what_is_no_price_or_no_margin_is_refused() {
        for text in
            ["", ".", "-1", "-1e-400", "+1", "1e", "NaN", "0x1", "1.2.3", "1e400", "1e99999"]
        {
            assert!(Cost::parse(text).is_err(), "{text}");
        }
        assert_eq!(rate("999999999", "0%"), Ok(None));
        for text in ["10", "0.1", "-5%", "%", "1e1%"] {
            assert_eq!(text.parse::<Margin>(), Err(InvalidMargin));
        }
    }
}
