//! A stranger's text, with nothing in it that a terminal would act on.

/// `text` with its lines and tabs.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "")
}

/// `text` on one line, so that no part of it can pass for a line of ours.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
