//! A page that holds all that it needs, and may load nothing else.

use base64::{Engine, prelude::BASE64_STANDARD};
use earnest_signed::digest::sha256;

const STYLE: &str = include_str!("web/style.css");
const SHARED: &str = concat!(
    include_str!("web/dom.js"),
    include_str!("web/graph.js"),
    include_str!("web/report.js")
);

pub struct Page {
    pub html: String,
    /// Its content security policy, which the HTML also carries.
    pub policy: String,
}

impl Page {
    /// `connect` is where its script may send requests.
    pub fn new(title: &str, body: &str, script: &str, connect: &str) -> Self {
        // Browsers hash what they have parsed, in which every line ends in LF.
        let (style, script) =
            (STYLE.replace('\r', ""), format!("{SHARED}{script}").replace('\r', ""));
        let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(sha256(text)));
        // With Trusted Types and no policy, a script cannot turn a string into markup.
        let policy = format!(
            "default-src 'none'; script-src {}; style-src {}; connect-src {connect}; img-src data:; \
             base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
            hash(&script),
            hash(&style),
        );
        let html = format!(
            include_str!("web/page.html"),
            policy = policy,
            title = title,
            style = style,
            body = body,
            script = script,
        );
        Self { html, policy }
    }
}
