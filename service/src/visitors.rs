//! Counts open connections, in all and by where they come from.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::Reading;

/// Places for connections. Clones share them.
#[derive(Clone)]
pub struct Visitors {
    most: u32,
    most_per_address: u32,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Default)]
struct Counts {
    all: u32,
    refused: u64,
    by_network: HashMap<IpAddr, u32>,
}

/// A connection's place, given up when this is dropped.
pub struct Place {
    counts: Arc<Mutex<Counts>>,
    network: IpAddr,
}

impl Visitors {
    /// Room for `most` connections, of which `most_per_address` may come from one address.
    pub fn new(most: u32, most_per_address: u32) -> Self {
        Self { most, most_per_address, counts: Arc::default() }
    }

    /// A place for a connection from `address`, if there is one.
    pub fn admit(&self, address: IpAddr) -> Option<Place> {
        let (network, mut counts) = (network(address), self.counts.lock());
        let has_room = counts.all < self.most
            && counts.by_network.get(&network).is_none_or(|&count| count < self.most_per_address);
        counts.refused += u64::from(!has_room);
        has_room.then(|| {
            counts.all += 1;
            *counts.by_network.entry(network).or_default() += 1;
            Place { counts: self.counts.clone(), network }
        })
    }

    pub(crate) fn readings(&self) -> [Reading; 2] {
        let Counts { all, refused, .. } = *self.counts.lock();
        [
            Reading::new("earnest_connections", "HTTP connections open", all.into()),
            Reading::new("earnest_connections_refused_total", "Connections with no place", refused),
        ]
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        counts.all -= 1;
        if let Some(count @ 2..) = counts.by_network.remove(&self.network) {
            counts.by_network.insert(self.network, count - 1);
        }
    }
}

/// What one subscriber has: an IPv4 address, or a whole IPv6 /64.
pub(crate) fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
