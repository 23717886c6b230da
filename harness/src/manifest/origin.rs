//! Where an upstream is.

use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};

/// An HTTPS host, and a prefix for every path asked of it.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Origin {
    /// A name in lower case, or an IP address without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Empty, or a path with no closing slash.
    pub prefix: String,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        let invalid = || format!("{url:?} is not a URL such as https://api.example.com");
        let uri: http::Uri = url.parse().map_err(|_| invalid())?;
        let authority = uri.authority().ok_or_else(invalid)?;
        let prefix = uri.path().trim_end_matches('/');
        let plain = uri.query().is_none()
            && !authority.as_str().contains('@')
            && (prefix.is_empty() || is_plain_path(prefix));
        if uri.scheme_str() != Some("https") || !plain {
            return Err(invalid());
        }
        // Parsed here, because `Authority::port` treats an invalid port as a missing one.
        let port = match &authority.as_str()[authority.host().len()..] {
            "" => Some(443),
            rest => rest.strip_prefix(':').and_then(|port| port.parse().ok()),
        };
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        let port = port.filter(|_| earnest_leg::is_host(&host)).ok_or_else(invalid)?;
        Ok(Self { host, port, prefix: prefix.into() })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, prefix } = self;
        let host = if host.contains(':') { &format!("[{host}]") } else { host };
        match port {
            443 => write!(f, "https://{host}{prefix}"),
            port => write!(f, "https://{host}:{port}{prefix}"),
        }
    }
}

/// No escapes or dot segments, which could climb out of a prefix that a buyer has pinned.
pub(crate) fn is_plain_path(path: &str) -> bool {
    path.starts_with('/')
        && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~:".contains(&byte))
        && path.split('/').all(|segment| segment != "." && segment != "..")
}
