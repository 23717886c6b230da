//! A model server whose every answer the test writes. It stands behind the sandbox's provider.

use std::convert::Infallible;

use axum::{
    Json, Router,
    body::{Body, Bytes},
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
};
use tokio_util::task::AbortOnDropHandle;

use super::rig::soon;
use crate::support::Market;

pub struct Upstream {
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

/// A call that waits for its answer.
pub struct Arrival {
    pub headers: HeaderMap,
    pub body: Bytes,
    answer: oneshot::Sender<Response>,
}

/// An open stream of events, which ends when this is dropped.
pub struct Events(mpsc::UnboundedSender<String>);

impl Upstream {
    /// An upstream, and a sandbox that sells it.
    pub async fn market(options: &str) -> (Self, Market) {
        let (arrived, arrivals) = mpsc::unbounded_channel();
        let router = Router::new().fallback(async move |headers: HeaderMap, body: Bytes| {
            let (answer, answered) = oneshot::channel();
            let _ = arrived.send(Arrival { headers, body, answer });
            answered.await.unwrap_or_default()
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let options = format!("--model-url http://{} {options}", listener.local_addr().unwrap());
        let serving = tokio::spawn(axum::serve(listener, router).into_future());
        (
            Self { arrivals, _serving: AbortOnDropHandle::new(serving) },
            Market::start(&options).await,
        )
    }

    pub async fn next(&mut self) -> Arrival {
        soon(self.arrivals.recv()).await.unwrap()
    }

    /// Answers the next call while `call` is being made.
    pub async fn answering<T>(
        &mut self,
        answer: impl IntoResponse,
        call: impl Future<Output = T>,
    ) -> T {
        tokio::join!(call, async { self.next().await.answer(answer) }).0
    }
}

impl Arrival {
    pub fn answer(self, response: impl IntoResponse) {
        let _ = self.answer.send(response.into_response());
    }

    /// Begins a stream with this text.
    pub fn stream(self, first: &str) -> Events {
        let (sender, mut events) = mpsc::unbounded_channel::<String>();
        let events = futures_util::stream::poll_fn(move |context| {
            events.poll_recv(context).map(|event| event.map(Ok::<_, Infallible>))
        });
        self.answer(stream(Body::from_stream(events)));
        let events = Events(sender);
        events.send(first);
        events
    }
}

impl Events {
    pub fn send(&self, text: &str) {
        self.0.send(text.into()).unwrap();
    }
}

pub fn stream(events: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], events.into()).into_response()
}

/// A plain Chat reply.
pub fn completion(text: &str) -> Json<Value> {
    Json(json!({"id": "c", "choices": [{"index": 0, "message": {"content": text}}]}))
}

/// One event of a Chat stream.
pub fn chunk(text: &str) -> String {
    data(&json!({"id": "c", "choices": [{"index": 0, "delta": {"content": text}}]}))
}

pub fn data(event: &Value) -> String {
    format!("data: {event}\n\n")
}

pub const DONE: &str = "data: [DONE]\n\n";
