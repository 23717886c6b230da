//! Counts the HTTP connections, which anyone may open.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::Limits;

pub(crate) struct Visitors {
    limits: Limits,
    by_network: Mutex<HashMap<IpAddr, u32>>,
}

/// A visitor's place, given up when this is dropped.
pub(crate) struct Place<'a> {
    visitors: &'a Visitors,
    network: IpAddr,
}

impl Visitors {
    pub fn new(limits: Limits) -> Self {
        Self { limits, by_network: Mutex::default() }
    }

    pub fn admit(&self, address: IpAddr) -> Option<Place<'_>> {
        // One IPv6 subscriber has a whole /64.
        let network = match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        let mut counts = self.counts();
        let has_room = counts.values().sum::<u32>() < self.limits.visitors
            && counts.get(&network).is_none_or(|&count| count < self.limits.visitors_per_address);
        has_room.then(|| {
            *counts.entry(network).or_default() += 1;
            Place { visitors: self, network }
        })
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<IpAddr, u32>> {
        self.by_network.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut counts = self.visitors.counts();
        if let Some(count @ 2..) = counts.remove(&self.network) {
            counts.insert(self.network, count - 1);
        }
    }
}
