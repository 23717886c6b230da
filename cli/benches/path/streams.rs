//! What a verified event costs, and a thousand streams at once.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::ensure;
use axum::{Router, body::Body};
use earnest_llm::Api;
use futures_util::{StreamExt, future::try_join_all, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    peak_memory, percentile, sandbox,
    target::{Target, request},
};

const EVENTS: usize = 500;
const PACE: Duration = Duration::from_millis(4);
const CROWD: usize = 1_000;

/// A model that writes into each event the time at which it sent it.
pub async fn events() -> anyhow::Result<()> {
    let epoch = Instant::now();
    let model = Router::new().fallback(move || async move {
        let stamped = stream::iter(0..EVENTS).then(move |_| async move {
            tokio::time::sleep(PACE).await;
            format!("data: {}\n\n", json!({"choices": [], "sent": epoch.elapsed().as_secs_f64()}))
        });
        let events =
            stamped.chain(stream::iter(["data: [DONE]\n\n".to_owned()])).map(Ok::<_, Infallible>);
        ([("content-type", "text/event-stream")], Body::from_stream(events))
    });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let options = format!("--no-audit --model-url http://{}", listener.local_addr()?);
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, model).into_future());
    let (sandbox, _dir) = sandbox(&options).await?;

    let mut delays = Vec::new();
    for target in [Target::direct(&sandbox)?, Target::buyer(&sandbox)?] {
        let (mut response, mut samples) = (target.send(&request(0, "", true)).await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            let arrived = epoch.elapsed().as_secs_f64();
            let events = str::from_utf8(&chunk)?
                .split("data: ")
                .filter_map(|event| serde_json::from_str::<Value>(event).ok());
            samples
                .extend(events.filter_map(|event| Some((arrived - event["sent"].as_f64()?) * 1e3)));
        }
        ensure!(samples.len() == EVENTS, "only {} events came", samples.len());
        delays.push([50, 95].map(|percent| percentile(&mut samples, percent)));
    }
    let (direct, ours) = (delays[0], delays[1]);
    println!(
        "Added to each of {EVENTS} events: {:.2} ms at the median, {:.2} ms at p95.",
        ours[0] - direct[0],
        ours[1] - direct[1]
    );
    sandbox.stop().await;
    Ok(())
}

pub async fn crowd() -> anyhow::Result<()> {
    let (sandbox, _dir) = sandbox("--no-audit").await?;
    let buyer = Target::buyer(&sandbox)?;
    buyer.time(&request(0, "bytes=1", false)).await?;

    let (body, started) = (request(1 << 10, "events=20 pause_ms=500", true), Instant::now());
    let stream = async |_| {
        let response = buyer.send(&body).await?;
        let began = started.elapsed();
        Api::Chat.read(true, &response.bytes().await?)?;
        anyhow::Ok((began, started.elapsed()))
    };
    let spans = try_join_all((0..CROWD).map(stream)).await?;
    let first_end = spans.iter().map(|(_, ended)| *ended).min().unwrap_or_default();
    let at_once = spans.iter().filter(|(began, _)| *began < first_end).count();
    let [notary, proxy, buyer] = peak_memory(&sandbox);
    println!(
        "{at_once} streams of 10 s were open at once, and all ended within {:.1?}.",
        started.elapsed()
    );
    println!("Peak memory: notary {notary} MB, proxy {proxy} MB, buyer {buyer} MB.");
    sandbox.stop().await;
    Ok(())
}
