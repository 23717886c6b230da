//! A leg node: its call, in which values stay values, and the value of its response.

use std::collections::BTreeMap;

use bytes::Bytes;
use earnest_leg::Response;
use earnest_llm::{
    Api, Ask, Call, Completion, Verifier,
    headers::{is_printable, may_be_listed},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    plan::problem,
    source::{Input, Leg},
};
use crate::{
    Check, Failure, Head,
    expression::{Fault, Meter, Names, Value},
    manifest::{Document, Problem, Upstream, is_plain_path},
};

/// All but RFC 3986's unreserved characters.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What a node has asked, kept to make its value.
#[derive(Clone, Debug)]
pub(super) struct Sent {
    pub(super) inputs: Value,
    /// The API, if it asked a model.
    pub(super) api: Option<Api>,
    pub(super) verifier: Verifier,
}

impl Leg {
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        let tables = [&self.params, &self.query, &self.headers];
        tables.into_iter().flat_map(BTreeMap::values).chain(&self.body)
    }

    pub(super) fn check(&self, document: &Document) -> Result<(), Problem> {
        let upstream = document.upstreams.get(self.upstream.get_ref());
        let upstream = upstream
            .ok_or_else(|| problem(&self.upstream, "is not among the manifest's upstreams"))?;
        let segments = || self.path.get_ref().split('/');
        let filled = Vec::from_iter(segments().map(|it| parameter(it).map_or(it, |_| "_")));
        let mut named = Vec::from_iter(segments().filter_map(parameter));
        named.sort_unstable();
        let rules = [
            (is_plain_path(&filled.join("/")), "is not a plain path, with {name} for a segment"),
            (self.params.keys().eq(named), "must name each of its params once, and no other"),
            (
                upstream.credential.is_none() || self.params.is_empty(),
                "has a parameter, and a leg with a credential goes only to a path that is listed",
            ),
            (
                self.method == "POST" || (self.method == "GET" && self.body.is_none()),
                "must be asked by POST, or by GET with no body",
            ),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(kept, _)| !kept) {
            return Err(problem(&self.path, rule));
        }
        let hidden = upstream.credential.as_ref().map(|shape| shape.header.to_ascii_lowercase());
        let refused = |name: &String| !may_be_listed(name) || Some(name) == hidden.as_ref();
        match self.headers.iter().find(|(name, _)| refused(name)) {
            Some((name, value)) => {
                Err((value.span(), format!("the header {name:?} is reserved, or not lower case")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn call(
        &self,
        upstream: &Upstream,
        verifier: Verifier,
        names: Names,
        meter: &mut Meter,
    ) -> Result<(Call, Sent), Fault> {
        let params = texts(&self.params, names, meter)?;
        let query = texts(&self.query, names, meter)?;
        let headers = texts(&self.headers, names, meter)?;
        let body = self.body.as_ref().map(|it| it.get_ref().evaluate(names, meter)).transpose()?;
        let json = body.as_ref().map(|body| body.to_json(meter)).transpose()?.unwrap_or_default();

        if params.values().any(|value| matches!(&**value, "" | "." | "..")) {
            return Err(Fault::Rule("a path's parameter is empty, or is . or .."));
        }
        if !headers.values().all(|value| is_printable(value) && value.trim_ascii() == value) {
            return Err(Fault::Rule("a header must be printable ASCII, with no space at its ends"));
        }
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let fill = |it: &str| parameter(it).map_or_else(|| it.into(), |name| escape(&params[name]));
        meter.bytes(self.path.get_ref().len())?;
        let mut path = Vec::from_iter(self.path.get_ref().split('/').map(fill)).join("/");

        let api = self.api.or_else(|| Api::at_end_of(&format!("{}{path}", upstream.url.prefix)));
        if let Some(api) = api.filter(|_| upstream.credential.is_some()) {
            check_self_contained(verifier, upstream, api, &json, meter)?;
        }
        for (index, (name, value)) in query.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            path += &format!("{separator}{}={}", escape(name), escape(value));
        }

        let table = |texts: &BTreeMap<String, String>| {
            Value::map(texts.iter().map(|(name, text)| (&**name, Value::from(&**text))))
        };
        let inputs = Value::map([
            ("params", table(&params)?),
            ("query", table(&query)?),
            ("body", body.unwrap_or_default()),
        ])?;
        let call = Call { method: self.method.clone(), path, headers, body: json.into() };
        Ok((call, Sent { inputs, api, verifier }))
    }
}

impl Sent {
    /// The node's value. A model's reply has one only if it is complete.
    pub(super) fn answered(
        self,
        node: &str,
        Response { status, headers, body, .. }: Response,
        meter: &mut Meter,
    ) -> Result<Value, Failure> {
        let streamed = Head { status, headers }.is_stream();
        if self.api.is_some() {
            // The reader builds a tree that the meter does not see, of up to this size.
            meter.bytes(body.len().saturating_mul(if streamed { 4 } else { 16 }))?;
        }
        let reply = self.api.map(|api| api.read_under(self.verifier, streamed, &body)).transpose();
        let reply = reply.map_err(|error| Failure::new(Check::Complete, error))?;
        Ok(self.value(node, &body, reply, meter)?)
    }

    pub(super) fn value(
        self,
        node: &str,
        body: &Bytes,
        reply: Option<Completion>,
        meter: &mut Meter,
    ) -> Result<Value, Fault> {
        meter.bytes(body.len())?;
        let parsed = Value::if_json(body, meter)?.unwrap_or_default();
        let text = match &reply {
            Some(reply) => Value::from(&*reply.text),
            None => std::str::from_utf8(body).map(Value::from).unwrap_or_default(),
        };
        let tool_calls = reply.iter().flat_map(|reply| &reply.tool_calls).map(|call| {
            meter.steps(10)?;
            Value::map([("name", (*call.name).into()), ("arguments", (*call.arguments).into())])
        });
        Value::map([
            ("id", node.into()),
            ("sent", self.inputs),
            ("body", parsed),
            ("text", text),
            ("tool_calls", Value::list(tool_calls.collect::<Result<Vec<_>, _>>()?)?),
        ])
    }
}

/// The call runs in the seller's account, where a buyer's value could name another's file or a
/// tool that the route's price does not cover.
fn check_self_contained(
    verifier: Verifier,
    upstream: &Upstream,
    api: Api,
    body: &str,
    meter: &mut Meter,
) -> Result<(), Fault> {
    meter.bytes(body.len().saturating_mul(16))?;
    match Ask::read_under(verifier, api, body.as_bytes()) {
        Ok(ask) if !ask.stored.is_empty() => {
            Err(Fault::Rule("a model's call may not name anything stored upstream"))
        }
        Ok(ask) if verifier != Verifier::V1 && upstream.allow.check(&ask, None).is_err() => {
            Err(Fault::Rule(
                "a model's call has a field or a tool that its upstream's `allow` does not list",
            ))
        }
        Ok(_) => Ok(()),
        Err(_) => Err(Fault::Rule("the body is not a request to a model")),
    }
}

fn parameter(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

fn texts(
    table: &BTreeMap<String, Input>,
    names: Names,
    meter: &mut Meter,
) -> Result<BTreeMap<String, String>, Fault> {
    let text = |(name, input): (&String, &Input)| {
        let text = input.get_ref().evaluate(names, meter)?.spelled()?;
        // Charged eight times over, since escaping can triple the text and it is then copied.
        meter.bytes((name.len() + text.len()).saturating_mul(8))?;
        Ok((name.clone(), text.to_string()))
    };
    table.iter().map(text).collect()
}
