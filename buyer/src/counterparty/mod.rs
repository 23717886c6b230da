//! A seller as its deals see it: how it is reached, and what is known against it.

mod client;
mod record;
mod wanted;

pub(crate) use self::{
    client::{ProxyClient, Undelivered},
    record::Record,
    wanted::WantedFeatures,
};

pub(crate) struct Counterparty {
    pub(crate) client: ProxyClient,
    pub(crate) record: Record,
    pub(crate) wanted: WantedFeatures,
}
