//! Links to the notary, and upstream connections that are opened before they are needed.

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use rustls::ClientConfig;
use tokio::time::{Instant, sleep, timeout};

use super::{
    connection::Connection,
    wire::{FreeLink, Io, Wire},
};
use crate::{
    NotaryLink, ProveError,
    link::{self, Closure, Link, Message},
};

/// Some servers drop an idle connection after eight seconds.
const MAX_WARM_AGE: Duration = Duration::from_secs(6);
/// A host that gets no call for this long is left alone.
const MAX_QUIET: Duration = Duration::from_secs(120);
/// The notary closes an unused link after a minute.
const MAX_FREE_AGE: Duration = Duration::from_secs(30);
const SWEEP: Duration = Duration::from_secs(1);
/// With two, calls that follow each other closely find one ready while the other is being replaced.
const MIN_WARM: usize = 2;

type Target = (String, u16);

pub(super) struct Pool {
    notary: NotaryLink,
    tls: ClientConfig,
    connect_timeout: Duration,
    max_warm: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    free_links: VecDeque<(Instant, FreeLink)>,
    hosts: HashMap<Target, Host>,
    sweeping: bool,
}

/// A host's warm connections. Their number rises with each call that finds none, and falls with
/// each that goes unused.
struct Host {
    /// Oldest first.
    warm: VecDeque<(Instant, Box<Connection>)>,
    warming: usize,
    wanted: usize,
    last_call: Instant,
}

impl Pool {
    pub fn new(
        notary: NotaryLink,
        tls: ClientConfig,
        connect_timeout: Duration,
        max_warm: usize,
    ) -> Arc<Self> {
        Arc::new(Self { notary, tls, connect_timeout, max_warm, state: Mutex::default() })
    }

    /// A warm connection that still seems open, if there is one.
    pub async fn take(self: &Arc<Self>, host: &str, port: u16) -> Option<Box<Connection>> {
        loop {
            let mut connection = self.with_host((host.into(), port), |host| {
                let taken = host.warm.pop_front();
                if taken.is_none() {
                    host.wanted = (host.wanted + 1).min(self.max_warm);
                }
                taken.map(|(_, connection)| connection)
            })?;
            if connection.refresh().await.is_ok() {
                return Some(connection);
            }
            self.release(connection.wire);
        }
    }

    /// Starts opening as many connections as the host is short of.
    pub fn warm(self: &Arc<Self>, host: &str, port: u16) {
        let target = (host.to_owned(), port);
        let missing = self.with_host(target.clone(), Host::claim_missing);
        self.replenish(&target, missing);
    }

    /// Like [`warm`](Self::warm), once over half are gone. Until then the handshakes can wait for
    /// the call's end or the next sweep, and take no time from sending the request.
    pub fn warm_if_low(self: &Arc<Self>, host: &str, port: u16) {
        let is_low = |host: &mut Host| 2 * (host.warm.len() + host.warming) < host.wanted;
        if self.with_host((host.into(), port), is_low) {
            self.warm(host, port);
        }
    }

    /// Opens a connection now.
    pub async fn connect(&self, host: &str, port: u16) -> Result<Box<Connection>, ProveError> {
        let establish = |link| Connection::establish(Wire::dial(link, host, port), &self.tls, host);
        let attempts = async {
            let free = self.state().free_links.pop_back();
            if let Some((_, link)) = free {
                match establish(link).await {
                    // The notary has restarted since the link was last used.
                    Err(ProveError::Notary(_) | ProveError::Closed(Closure::Stopping)) => {}
                    outcome => return outcome,
                }
            }
            establish(self.new_link().await?).await
        };
        // Boxed, so that a caller's future does not carry two TLS handshakes' state for as long as
        // its stream is open.
        let outcome = timeout(self.connect_timeout, Box::pin(attempts)).await;
        outcome.map_err(|_| ProveError::TimedOut("a connection to the upstream"))?.map(Box::new)
    }

    /// Closes an upstream connection in the background, and keeps its link.
    pub fn release(self: &Arc<Self>, wire: Wire) {
        let pool = self.clone();
        tokio::spawn(async move {
            if let Ok(Some(link)) = timeout(pool.connect_timeout, wire.hang_up()).await {
                pool.state().free_links.push_back((Instant::now(), link));
            }
        });
    }

    async fn new_link(&self) -> Result<FreeLink, ProveError> {
        let NotaryLink { address, key, token } = &self.notary;
        let stream = link::connect(address, *key, link::PROTOCOL).await;
        let stream = stream.map_err(|error| {
            ProveError::Notary(io::Error::new(error.kind(), format!("{address}: {error}")))
        })?;
        let mut link = Link::new(Box::new(stream) as Box<dyn Io>);
        link.queue(&Message::Hello(token.clone().into()));
        Ok(FreeLink { link, closing: false })
    }

    /// Notes that the host is in demand, and applies `change` to it.
    fn with_host<T>(self: &Arc<Self>, target: Target, change: impl FnOnce(&mut Host) -> T) -> T {
        let mut state = self.state();
        if !std::mem::replace(&mut state.sweeping, true) {
            tokio::spawn(Self::sweep_until_dropped(Arc::downgrade(self)));
        }
        let (now, wanted) = (Instant::now(), MIN_WARM.min(self.max_warm));
        let host = state.hosts.entry(target).or_insert(Host {
            warm: VecDeque::new(),
            warming: 0,
            wanted,
            last_call: now,
        });
        host.last_call = now;
        change(host)
    }

    fn replenish(self: &Arc<Self>, target: &Target, count: usize) {
        for _ in 0..count {
            let (pool, target) = (self.clone(), target.clone());
            tokio::spawn(async move {
                let outcome = pool.connect(&target.0, target.1).await;
                let mut state = pool.state();
                let Some(host) = state.hosts.get_mut(&target) else { return };
                host.warming -= 1;
                match outcome {
                    Ok(connection) => host.warm.push_back((Instant::now(), connection)),
                    Err(error) => {
                        host.wanted /= 2;
                        tracing::debug!(host = target.0, %error, "could not warm a connection");
                    }
                }
            });
        }
    }

    async fn sweep_until_dropped(pool: Weak<Self>) {
        loop {
            sleep(SWEEP).await;
            let Some(pool) = pool.upgrade() else { return };
            pool.replace_stale();
        }
    }

    fn replace_stale(self: &Arc<Self>) {
        let mut state = self.state();
        state.free_links.retain(|(since, _)| since.elapsed() < MAX_FREE_AGE);
        state.hosts.retain(|target, host| {
            while let Some((_, unused)) =
                host.warm.pop_front_if(|(since, _)| since.elapsed() >= MAX_WARM_AGE)
            {
                self.release(unused.wire);
                host.wanted -= usize::from(host.wanted > MIN_WARM);
            }
            let in_demand = host.last_call.elapsed() < MAX_QUIET;
            if in_demand {
                self.replenish(target, host.claim_missing());
            }
            in_demand || host.warming + host.warm.len() > 0
        });
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Host {
    /// How many more connections to open, which from now on count as warming.
    fn claim_missing(&mut self) -> usize {
        let missing = self.wanted.saturating_sub(self.warm.len() + self.warming);
        self.warming += missing;
        missing
    }
}
