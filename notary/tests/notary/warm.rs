//! Connections that are opened ahead of time, and what happens when they are lost.

use earnest_leg::{ProveError, Prover, link::Closure};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::support::{Notary, Rig, assert_fails, config, script::*};

/// The first two connections, which are warm, follow `script`. Later ones echo.
///
/// Returns once those two are ready, with the number of each later connection that gets a request.
async fn warmed<F: Future<Output = Option<()>> + Send + 'static>(
    script: impl Fn(Peer) -> F + Copy + Send + Sync + 'static,
) -> (Rig, UnboundedReceiver<usize>) {
    let ((ready, mut connections), (served, requests)) = (unbounded_channel(), unbounded_channel());
    let mut rig = rig(move |mut peer| {
        let (ready, served) = (ready.clone(), served.clone());
        async move {
            if peer.number < 2 {
                let _ = ready.send(());
                return script(peer).await;
            }
            peer.until(HEADERS).await?;
            served.send(peer.number).ok()?;
            echo(peer).await
        }
    })
    .await;
    rig.prover = Prover::new(rig.prover_config()).unwrap();
    rig.prover.warm("localhost", rig.port);
    connections.recv().await.and(connections.recv().await).unwrap();
    // On this one thread, the warm connections' last steps are done before another whole handshake can be.
    earnest_leg::probe("localhost", start(rig.pki.server(), echo).await, &rig.pki.roots())
        .await
        .unwrap();
    (rig, requests)
}

async fn assert_served_once((rig, requests): (Rig, UnboundedReceiver<usize>)) {
    assert_eq!(rig.attest(&rig.post("/", "once")).await.unwrap().1.body, "once");
    assert_eq!(requests.len(), 1);
}

#[tokio::test]
async fn a_call_takes_a_warm_connection() {
    let (rig, requests) = warmed(echo).await;
    assert_eq!(rig.attest(&rig.post("/", "warm")).await.unwrap().1.body, "warm");
    assert!(requests.is_empty());
}

#[tokio::test]
async fn one_that_the_server_closed_costs_no_request() {
    assert_served_once(warmed(Peer::close).await).await;
}

#[tokio::test]
async fn one_that_the_server_bade_farewell_costs_no_request() {
    let farewell = async |mut peer: Peer| {
        peer.send(&[frame(GOAWAY, 0, 0, &[0; 8])]).await?;
        peer.linger().await
    };
    assert_served_once(warmed(farewell).await).await;
}

#[tokio::test]
async fn a_request_that_the_server_declines_is_sent_again() {
    let crossing_goaway = async |mut peer: Peer| {
        peer.until(HEADERS).await?;
        peer.send(&[frame(GOAWAY, 0, 0, &[0; 8])]).await?;
        peer.close().await
    };
    assert_served_once(warmed(crossing_goaway).await).await;
    let refused_stream = async |mut peer: Peer| {
        peer.until(HEADERS).await?;
        peer.send(&[frame(RST_STREAM, 0, 1, &[0, 0, 0, 7])]).await?;
        peer.linger().await
    };
    assert_served_once(warmed(refused_stream).await).await;
}

#[tokio::test]
async fn a_request_that_may_have_run_is_not_sent_again() {
    let (rig, requests) = warmed(async |mut peer: Peer| {
        peer.until(DATA).await?;
        peer.close().await
    })
    .await;
    assert_fails!(
        rig.call(&rig.post("/", "once")).await,
        ProveError::Closed(Closure::UpstreamClosed)
    );
    assert!(requests.is_empty());
}

#[tokio::test]
async fn a_replica_with_the_same_key_takes_over() {
    let (mut rig, requests) = warmed(echo).await;
    let mut config = config(rig.port);
    config.listen = rig.notary.link.address.parse().unwrap();
    rig.notary.task.abort();
    assert!((&mut rig.notary.task).await.unwrap_err().is_cancelled());
    rig.notary = Notary::start(config, rig.notary.key.export().parse().unwrap()).await;
    earnest_notary::client::check_health(&rig.notary.link.address, rig.notary.link.key)
        .await
        .unwrap();
    assert_served_once((rig, requests)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_calls_each_get_their_own_answer() {
    let mut rig = rig(echo).await;
    rig.prover = Prover::new(rig.prover_config()).unwrap();
    let (rig, mut callers) = (std::sync::Arc::new(rig), tokio::task::JoinSet::new());
    for caller in 0..32 {
        let rig = rig.clone();
        callers.spawn(async move {
            for call in 0..8 {
                let question = format!("{caller}/{call}");
                assert_eq!(
                    rig.attest(&rig.post("/", question.clone())).await.unwrap().1.body,
                    question
                );
            }
        });
    }
    callers.join_all().await;
}
