//! Connections that are opened ahead of time, and what happens when they are lost.

use earnest_leg::{ProveError, Prover, ProverConfig, link::Closure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::{
        mpsc::{UnboundedReceiver, unbounded_channel},
        watch,
    },
};

use crate::support::{Notary, Rig, assert_fails, config, listen, script::*};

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
    settle(&rig).await;
    (rig, requests)
}

/// On this one thread, a warm connection's last steps are done before another whole handshake can
/// be.
async fn settle(rig: &Rig) {
    earnest_leg::probe("localhost", start(rig.pki.server(), echo).await, &rig.pki.roots())
        .await
        .unwrap();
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

#[tokio::test]
async fn unused_connections_are_replaced() {
    let (opened, mut connections) = unbounded_channel();
    let rig = rig(move |peer| {
        let _ = opened.send(peer.number);
        peer.linger()
    })
    .await;
    let prover = Prover::new(rig.prover_config()).unwrap();
    prover.warm("localhost", rig.port);
    let replaced = async { while connections.recv().await.unwrap() < 2 {} };
    tokio::time::timeout(std::time::Duration::from_secs(60), replaced)
        .await
        .expect("a third connection");
}

/// Stands between prover and notary. While `deaf` is set, the prover hears nothing until it next
/// speaks.
async fn distant(notary: String, deaf: watch::Sender<bool>) -> String {
    let (listener, port) = listen().await;
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut far, deaf) = (TcpStream::connect(&notary).await.unwrap(), deaf.clone());
            tokio::spawn(async move {
                let (mut up, mut down) = ([0; 4096], [0; 4096]);
                loop {
                    tokio::select! {
                        Ok(length @ 1..) = near.read(&mut up) => {
                            deaf.send_replace(false);
                            far.write_all(&up[..length]).await.ok()?;
                        }
                        Ok(length @ 1..) = far.read(&mut down) => {
                            if *deaf.borrow() {
                                near.peek(&mut up).await.ok()?;
                            }
                            near.write_all(&down[..length]).await.ok()?;
                        }
                        else => return Some(()),
                    }
                }
            });
        }
    });
    format!("127.0.0.1:{port}")
}

#[tokio::test]
async fn a_close_that_crosses_the_request_costs_no_request() {
    for close_notify in [false, true] {
        let (stage, deaf) = (watch::Sender::new("warming"), watch::Sender::new(false));
        let server_stage = stage.clone();
        let mut rig = rig(move |mut peer| {
            let stage = server_stage.clone();
            async move {
                if peer.number > 0 {
                    return echo(peer).await;
                }
                stage.send_replace("warm");
                stage.subscribe().wait_for(|&stage| stage == "closing").await.ok()?;
                if close_notify {
                    peer.stream.shutdown().await.ok()?;
                }
                peer.close().await;
                stage.send_replace("closed");
                None
            }
        })
        .await;
        let mut config = ProverConfig { max_warm: 1, ..rig.prover_config() };
        config.notary.address = distant(config.notary.address, deaf.clone()).await;
        rig.prover = Prover::new(config).unwrap();
        rig.prover.warm("localhost", rig.port);
        stage.subscribe().wait_for(|&stage| stage == "warm").await.unwrap();
        settle(&rig).await;

        deaf.send_replace(true);
        stage.send_replace("closing");
        stage.subscribe().wait_for(|&stage| stage == "closed").await.unwrap();
        assert_eq!(rig.attest(&rig.post("/", "once")).await.unwrap().1.body, "once");
    }
}
