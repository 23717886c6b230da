//! What a seller can know of an order, as features.

use std::time::Instant;

use serde_json::Value;

use crate::{learn::Features, tap::Seen};

/// How many earlier orders' timing and payments are looked at.
const HISTORY: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// The order, the headers, the timing and the books, as they stand when it arrives.
    Envelope,
    /// That, and the body without its conversation.
    Parameters,
    /// That, and the conversation.
    Everything,
    /// The envelope, and when the next order came. This is known only once the call is over.
    Hindsight,
}

impl View {
    pub const ALL: [Self; 4] =
        [Self::Envelope, Self::Parameters, Self::Everything, Self::Hindsight];

    pub fn of(self, orders: &[Seen]) -> Vec<Features> {
        let features = |(at, seen): (usize, &Seen)| {
            let (mut features, earlier) = (Features::default(), &orders[..at]);
            envelope(&mut features, seen, earlier);
            timing(&mut features, seen, earlier);
            if matches!(self, Self::Parameters | Self::Everything) {
                let body = serde_json::from_slice(&seen.body).expect("a body is JSON");
                parameters(&mut features, seen, &body);
                if self == Self::Everything {
                    content(&mut features, seen, &body);
                    features.flag("repeated", earlier.iter().any(|it| it.body == seen.body));
                }
            }
            let next = orders[at..].iter().find(|later| later.arrived > seen.ended);
            if let Some(next) = next.filter(|_| self == Self::Hindsight) {
                features.number("pause after", between(seen.ended, next.arrived));
                features.flag("release after", next.payment.release.is_some());
            }
            features
        };
        orders.iter().enumerate().map(features).collect()
    }
}

fn envelope(features: &mut Features, seen: &Seen, earlier: &[Seen]) {
    features.flag("path", &seen.path);
    features.flag("headers", Vec::from_iter(seen.headers.keys()));
    for (name, value) in &seen.headers {
        match name.as_str() {
            "authorization" => features.number("credential", value.len() as f64),
            // It is the content's.
            "content-length" => {}
            name => features.flag(name, value),
        }
    }
    let order = &seen.payment.order.message;
    features.number("nonce", order.nonce[0].into());
    features.number("nonce bits", order.nonce.iter().map(|it| f64::from(it.count_ones())).sum());
    features.number("maximum price", order.maxPrice as f64);
    features.number("deadline", order.deadline as f64 - seen.unix_time as f64);
    features.number("unacknowledged", (order.number - order.settledThrough) as f64);
    features.flag("release", seen.payment.release.is_some());
    let mut releases = earlier.iter().rev().enumerate();
    let released = releases.find_map(|(ago, it)| Some((ago, it.payment.release.as_ref()?)));
    if let Some((ago, release)) = released {
        features.number("orders since a release", ago as f64);
        features.number("held", order.settledTotal as f64 - release.message.total as f64);
    }
    let reused = earlier.iter().rev().position(|it| it.port == seen.port);
    features.number("orders since this connection's last", reused.map_or(-1.0, |ago| ago as f64));
}

fn timing(features: &mut Features, seen: &Seen, earlier: &[Seen]) {
    features.number("in flight", seen.in_flight as f64);
    let ends = earlier.iter().map(|it| it.ended).filter(|&ended| ended <= seen.arrived);
    if let Some(ended) = ends.max() {
        features.number("pause before", between(ended, seen.arrived));
    }
    let number = |it: &Seen| it.payment.order.message.number as f64;
    for (ago, it) in earlier.iter().rev().take(HISTORY).enumerate() {
        let until = it.ended.min(seen.arrived);
        features.number(format!("arrival {ago}"), between(it.arrived, seen.arrived));
        features.number(format!("duration {ago}"), between(it.arrived, until));
        features.number(format!("number {ago}"), number(seen) - number(it));
    }
}

fn parameters(features: &mut Features, seen: &Seen, body: &Value) {
    features.flag("spaced", seen.body.iter().skip_while(|&&it| it != b':').nth(1) == Some(&b' '));
    for (place, (name, value)) in body.as_object().into_iter().flatten().enumerate() {
        features.flag(name, place);
        if name != "messages" {
            features.flag(name, value);
        }
    }
}

fn content(features: &mut Features, seen: &Seen, body: &Value) {
    let turns = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
    features.number("bytes", seen.body.len() as f64);
    features.number("turns", turns.len() as f64);
    let text = body["messages"].to_string();
    features.number("digits", text.matches(char::is_numeric).count() as f64);
    text.split(|it: char| !it.is_alphanumeric()).for_each(|word| features.flag("word", word));
}

fn between(earlier: Instant, later: Instant) -> f64 {
    later.duration_since(earlier).as_secs_f64()
}
