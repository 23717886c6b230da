//! A route's graph, walked the same way by the seller that runs it and by whoever verifies it.

use alloy_primitives::B256;
use earnest_leg::Request;

use crate::{Call, Manifest, manifest::Route};

/// The id of the one node of a route that forwards its call.
pub const FORWARD_NODE: &str = "call";

/// A leg whose request is known.
#[derive(Clone, Debug)]
pub struct Task {
    /// The node's id.
    pub node: String,
    /// The manifest's name for the server.
    pub upstream: String,
    /// What must be sent.
    pub request: Request,
}

/// Derives each leg's request from the buyer's call.
#[derive(Debug)]
pub(crate) struct Walk {
    ready: Vec<Task>,
}

impl Walk {
    pub(crate) fn start(manifest: &Manifest, route: &Route, call: &Call, order: B256) -> Self {
        let upstream = &manifest.upstreams()[&route.forward];
        let fixed = [("content-type", "application/json"), ("user-agent", "earnest")];
        let fixed = fixed.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let request = Request {
            method: if route.method == "GET" { http::Method::GET } else { http::Method::POST },
            host: upstream.url.host.clone(),
            port: upstream.url.port,
            path: format!("{}{}", upstream.url.prefix, call.path),
            headers: fixed.into_iter().chain(call.headers.clone()).collect(),
            body: call.body.clone(),
            credential: upstream.credential.clone(),
            binding: format!("{order}/{FORWARD_NODE}"),
        };
        Self {
            ready: vec![Task {
                node: FORWARD_NODE.into(),
                upstream: route.forward.clone(),
                request,
            }],
        }
    }

    /// The legs that have become ready since the last call.
    pub(crate) fn take_ready(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.ready)
    }
}
