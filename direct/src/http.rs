//! What all of Earnest's HTTP clients have in common.

use std::{error::Error, time::Duration};

use reqwest::{Client, ClientBuilder, redirect};
use url::{Host, Url};

/// How long a response may be silent. The official SDKs give up after as long.
const SILENCE: Duration = Duration::from_secs(600);

/// A client for `url` that follows no redirect. Plain HTTP never goes through a proxy.
pub fn client(url: &Url) -> ClientBuilder {
    let builder = Client::builder().redirect(redirect::Policy::none());
    let builder =
        if url.scheme() == "http" { builder.no_proxy().tls_certs_only([]) } else { builder };
    builder.connect_timeout(Duration::from_secs(5)).read_timeout(SILENCE)
}

/// Whether nobody on the way can read or change what is sent to `url`.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https"
        || match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
}

/// Why an HTTP exchange failed. The outer errors only quote the URL.
pub fn innermost_cause(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
