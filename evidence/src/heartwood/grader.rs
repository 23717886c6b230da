//! Heartwood's grader, weaknesses included, because its receipts were graded by it.
//!
//! The character classes are Python's, which differ a little from those of `regex`.

use std::sync::LazyLock;

use regex::Regex;

/// The words that Heartwood's questions can have as answers.
const CANDIDATES: &str = "monday tuesday wednesday thursday friday saturday sunday anchor candle \
                          compass ember gravel harvest lantern marble meadow orbit puzzle river \
                          thunder willow";

static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    let (space, alphanumeric) = (r"\s\x1c-\x1f", "a-zıİ0-9");
    let lead = format!(r#"answer[{space}]*(?:[iıİ]s|:|=)[{space}*_"'`$]*"#);
    pattern(&format!("(?i){lead}([{alphanumeric}][{alphanumeric} ,.$]*)"))
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"-?\d[\d,]*(?:\.\d+)?"));
static INTEGER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-?\d+$"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{L}\p{N}_]+"));

/// Whether Heartwood takes `response` to give `truth`, which is an integer or a word.
pub fn grade(response: &str, truth: &str) -> bool {
    let claim = CLAIM.captures_iter(response).last().and_then(|found| found.get(1));
    let claim = claim.map_or(response, |span| span.as_str()).to_lowercase();
    let (response, truth) = (response.to_lowercase(), truth.trim().to_lowercase());

    if INTEGER.is_match(&truth) {
        let number = NUMBER.find_iter(&claim).last().or_else(|| NUMBER.find_iter(&response).last());
        return number.is_some_and(|number| {
            integer(number.as_str()).is_some_and(|value| Some(value) == integer(&truth))
        });
    }
    words(&claim).any(|word| word == truth)
        || (last_candidate(&claim).is_none() && last_candidate(&response) == Some(&truth))
}

/// One spelling for each integer, in whichever script it came. A fraction has none.
fn integer(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.chars().any(|digit| ascii_digit(digit) != '0') {
        return None;
    }
    let digits = whole.chars().filter(|c| !matches!(c, '-' | ',')).map(ascii_digit);
    let digits: String = digits.skip_while(|&digit| digit == '0').collect();
    Some(if whole.starts_with('-') && !digits.is_empty() { format!("-{digits}") } else { digits })
}

/// Unicode encodes each script's decimal digits as a run of ten, in order from zero.
fn ascii_digit(digit: char) -> char {
    if digit.is_ascii() {
        return digit;
    }
    let before = ('\0'..digit).rev().take_while(|c| INTEGER.is_match(c.encode_utf8(&mut [0; 4])));
    char::from(b'0' + (before.count() % 10) as u8)
}

fn last_candidate(text: &str) -> Option<&str> {
    words(text).filter(|word| CANDIDATES.split(' ').any(|candidate| candidate == *word)).last()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    WORD.find_iter(text).map(|word| word.as_str())
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are fixed")
}
