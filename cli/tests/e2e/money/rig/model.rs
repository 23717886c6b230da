//! A scripted Chat model for `--model-url`, which counts its prompts and can be held mid-stream.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::support::Market;

/// What it answers, unless it skims.
pub const ANSWER: &str = "42";

/// A stream stops after its first event until [`Model::finish_streams`]. A prompt that starts with
/// `fail once` gets a 500 the first time.
#[derive(Default)]
pub struct Model {
    prompts: Mutex<Vec<String>>,
    skims: AtomicBool,
    finish: CancellationToken,
}

impl Model {
    /// An unaudited sandbox that sells this model.
    pub async fn market(options: &str) -> (Market, Arc<Self>) {
        Self::audited_market(&format!("--no-audit {options}")).await
    }

    /// A sandbox that sells this model, and audits it as `options` say.
    pub async fn audited_market(options: &str) -> (Market, Arc<Self>) {
        let (model, listener) =
            (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let options = format!("--model-url http://{} {options}", listener.local_addr().unwrap());
        let router = Router::new().fallback(answer).with_state(model.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        (Market::start(&options).await, model)
    }

    pub fn prompts(&self) -> Vec<String> {
        self.prompts.lock().clone()
    }

    pub fn times_asked(&self, prompt: &str) -> usize {
        self.prompts.lock().iter().filter(|asked| *asked == prompt).count()
    }

    pub fn skim(&self, skims: bool) {
        self.skims.store(skims, Relaxed);
    }

    pub fn finish_streams(&self) {
        self.finish.cancel();
    }
}

async fn answer(State(model): State<Arc<Model>>, Json(request): Json<Value>) -> Response {
    let prompt = request["messages"][0]["content"].as_str().unwrap();
    model.prompts.lock().push(prompt.into());
    if prompt.starts_with("fail once") && model.times_asked(prompt) == 1 {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    }
    let text = if model.skims.load(Relaxed) { "41" } else { ANSWER };
    let reply = |part: &str| {
        let usage = json!({"prompt_tokens": 1, "completion_tokens": 1});
        json!({"id": "reply", "choices": [{"index": 0, part: {"content": text}}], "usage": usage})
    };
    if request["stream"] != true {
        return Json(reply("message")).into_response();
    }
    let first = stream::iter([format!("data: {}\n\n", reply("delta"))]);
    let last = stream::once(model.finish.clone().cancelled_owned())
        .map(|()| "data: [DONE]\n\n".to_owned());
    let events = Body::from_stream(first.chain(last).map(Ok::<_, Infallible>));
    ([("content-type", "text/event-stream")], events).into_response()
}
