//! Connects to listed hosts, and to nothing else.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use earnest_leg::link::{Closure, Dialer};
use tokio::{
    net::{TcpStream, lookup_host},
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{Host, address::is_public};

/// Each leg is a connection, so looking the name up each time would cost more than the relaying.
const REMEMBER: Duration = Duration::from_secs(5);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A host's addresses are tried in turn, up to this many.
const MAX_ATTEMPTS: usize = 3;

pub(crate) struct AllowList(Vec<Entry>);

struct Entry {
    host: Host,
    resolved: Mutex<Option<(Instant, Resolution)>>,
}

type Resolution = Result<Arc<[SocketAddr]>, Closure>;

impl AllowList {
    pub fn new(hosts: Vec<Host>) -> Self {
        Self(hosts.into_iter().map(|host| Entry { host, resolved: Mutex::default() }).collect())
    }
}

impl Dialer for AllowList {
    async fn dial(&self, name: &str, port: u16) -> Result<TcpStream, Closure> {
        let entry = self.0.iter().find(|entry| entry.host.name == name && entry.host.port == port);
        // The addresses that were checked are the ones dialled, so a second answer from DNS changes
        // nothing.
        for address in
            entry.ok_or(Closure::HostNotListed)?.addresses().await?.iter().take(MAX_ATTEMPTS)
        {
            if let Ok(Ok(stream)) = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
                return Ok(stream);
            }
        }
        Err(Closure::Unreachable)
    }
}

impl Entry {
    async fn addresses(&self) -> Resolution {
        let mut resolved = self.resolved.lock().await;
        match &*resolved {
            Some((at, resolution)) if at.elapsed() < REMEMBER => resolution.clone(),
            _ => {
                let resolution = self.resolve().await;
                if let Err(reason) = resolution {
                    tracing::warn!(host = self.host.name, %reason, "a listed host cannot be dialled");
                }
                *resolved = Some((Instant::now(), resolution.clone()));
                resolution
            }
        }
    }

    async fn resolve(&self) -> Resolution {
        let lookup =
            timeout(RESOLVE_TIMEOUT, lookup_host((self.host.name.as_str(), self.host.port))).await;
        let addresses: Arc<[_]> =
            lookup.ok().and_then(Result::ok).ok_or(Closure::Unresolved)?.collect();
        if !self.host.local && !addresses.iter().all(|address| is_public(address.ip())) {
            return Err(Closure::PrivateAddress);
        }
        Ok(addresses)
    }
}
