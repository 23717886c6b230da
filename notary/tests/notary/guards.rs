//! Whom the notary serves, where it connects, and how much.

use earnest_leg::{
    ProveError, Prover,
    link::{Closure, Message},
};
use earnest_notary::{Config, ConfigError, InvalidNotaryKey, NotaryKey, client::check_health};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{
    Rig, TOKEN, assert_fails, attested, config, listen, pki::Pki, rogue::dial, script::*,
};

async fn rig_with(edit: impl FnOnce(&mut Config)) -> Rig {
    let pki = Pki::ecdsa();
    let mut config = config(start(pki.server(), echo).await);
    edit(&mut config);
    Rig::with_config(pki, config).await
}

#[tokio::test]
async fn a_wrong_token() {
    let rig = rig(echo).await;
    for token in ["", &TOKEN[1..], "b prover's access token"] {
        let mut config = rig.prover_config();
        config.notary.token = token.into();
        assert_fails!(
            Prover::new(config).unwrap().probe("localhost", rig.port).await,
            ProveError::Closed(Closure::BadToken)
        );
    }
}

#[tokio::test]
async fn a_notary_that_lacks_the_pinned_key() {
    let rig = rig(echo).await;
    let mut config = rig.prover_config();
    config.notary.key = NotaryKey::generate().seal_key();
    let expected = format!("it does not hold the key {}", config.notary.key);
    assert_eq!(
        check_health(&config.notary.address, config.notary.key).await.unwrap_err().to_string(),
        expected
    );
    let error = Prover::new(config).unwrap().probe("localhost", rig.port).await.unwrap_err();
    assert!(matches!(error, ProveError::Notary(cause) if cause.to_string().ends_with(&expected)));
}

#[tokio::test]
async fn a_host_or_port_that_is_not_listed() {
    let rig = rig_with(|config| config.hosts.truncate(1)).await;
    let (_unlisted, port) = listen().await;
    assert_fails!(
        rig.prover.probe("127.0.0.1", rig.port).await,
        ProveError::Closed(Closure::HostNotListed)
    );
    assert_fails!(
        rig.prover.probe("localhost", port).await,
        ProveError::Closed(Closure::HostNotListed)
    );
}

#[tokio::test]
async fn a_listed_host_at_a_private_address() {
    let rig = rig_with(|config| config.hosts.iter_mut().for_each(|host| host.local = false)).await;
    for host in ["localhost", "127.0.0.1"] {
        assert_fails!(
            rig.prover.probe(host, rig.port).await,
            ProveError::Closed(Closure::PrivateAddress)
        );
    }
}

#[tokio::test]
async fn one_link_serves_call_after_call_and_a_second_is_refused() {
    let rig = rig_with(|config| config.limits.links_per_token = 1).await;
    for _ in 0..3 {
        rig.attest(&rig.post("/", "again")).await.unwrap();
        tokio::task::yield_now().await;
    }
    let _held = attested(rig.call(&rig.post("/", "held")).await.unwrap());
    assert_fails!(rig.call(&rig.post("/", "more")).await, ProveError::Closed(Closure::Busy));
}

#[tokio::test]
async fn too_many_bytes_either_way() {
    let rig = rig_with(|config| config.limits.connection_bytes = 10_000).await;
    rig.attest(&rig.post("/", vec![0; 1000])).await.unwrap();
    for length in [5000, 10_000] {
        assert_fails!(
            rig.attest(&rig.post("/", vec![0; length])).await,
            ProveError::Closed(Closure::TooManyBytes)
        );
    }
}

#[tokio::test]
async fn a_connection_that_is_idle_or_old() {
    for (idle, lifetime, reason) in [(1, 3600, Closure::Idle), (3600, 1, Closure::TooOld)] {
        let rig = rig_with(|config| {
            (config.limits.idle_seconds, config.limits.connection_seconds) = (idle, lifetime)
        });
        let message = dial(&rig.await, "localhost").await.receive().await.unwrap();
        assert!(message == Message::Closed { reason, forwarded: 0 });
    }
}

#[tokio::test]
async fn a_message_past_the_limit_ends_the_link() {
    let rig = rig(echo).await;
    let notary = &rig.notary.link;
    let mut stream =
        earnest_leg::link::connect(&notary.address, notary.key, earnest_leg::link::PROTOCOL)
            .await
            .unwrap();
    stream.write_all(&[1, 0xff, 0xff, 0xff, 0xff]).await.unwrap();
    assert_eq!(stream.read_u8().await.unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    rig.attest(&rig.post("/", "still serving")).await.unwrap();
}

#[tokio::test]
async fn shutdown_closes_unused_connections_and_lets_a_running_call_finish() {
    let (go, gate) = tokio::sync::watch::channel(false);
    let rig = rig(move |mut peer| {
        let mut gate = gate.clone();
        async move {
            peer.request().await?;
            peer.send(&[head("200", &[])]).await?;
            gate.changed().await.ok()?;
            peer.send(&[last_data("finished")]).await?;
            peer.linger().await
        }
    })
    .await;
    let request = rig.get("/");
    let running = attested(rig.call(&request).await.unwrap());
    let mut unused = dial(&rig, "localhost").await;
    unused.queue(&Message::Data(b"\x16\x03\x01"[..].into()));
    unused.flush().await.unwrap();
    check_health(&rig.notary.link.address, rig.notary.link.key).await.unwrap();
    rig.notary.shutdown.cancel();
    assert!(
        unused.receive().await.unwrap()
            == Message::Closed { reason: Closure::Stopping, forwarded: 3 }
    );
    assert_fails!(rig.call(&request).await, ProveError::Notary(_));
    go.send(true).unwrap();
    let leg = running.into_leg().await.unwrap();
    assert_eq!(earnest_leg::open(&rig.anchors, &request, &leg).unwrap().body, "finished");
    rig.notary.task.await.unwrap().unwrap();
}

#[test]
fn settings_that_would_be_unsafe_or_useless() {
    let checked = |edit: fn(&mut Config)| {
        let mut config = config(443);
        edit(&mut config);
        config.check()
    };
    assert_eq!(checked(|_| {}), Ok(()));
    assert_eq!(checked(|config| config.hosts.clear()), Err(ConfigError::NoHosts));
    assert_eq!(
        checked(|config| config.hosts[0].name = "*.test".into()),
        Err(ConfigError::BadHost("*.test".into()))
    );
    assert_eq!(checked(|config| config.tokens.clear()), Err(ConfigError::WeakTokens));
    assert_eq!(checked(|config| config.tokens.push("short".into())), Err(ConfigError::WeakTokens));
    assert_eq!(checked(|config| config.limits.rulings = 0), Err(ConfigError::ZeroLimit));
    assert_fails!(checked(|config| config.beacon.period += 1), ConfigError::Beacon(_));
    assert!(!format!("{:?}", config(443)).contains(TOKEN));
}

#[test]
fn the_manuals_example_is_valid() {
    let example = include_str!("../../../docs/notary.md")
        .split("```toml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let config: Config = toml::from_str(example).unwrap();
    assert_eq!((config.check(), config.limits), (Ok(()), Default::default()));
}

#[test]
fn a_key_always_gives_the_same_two_and_is_never_printed() {
    // The expected values were worked out apart from this code, with Python's HMAC and OpenSSL.
    let key: NotaryKey = "01".repeat(32).parse().unwrap();
    assert_eq!(
        key.seal_key().to_string(),
        "b12c42b6079fa8685920b26d6b05976b339eb72847a2d5a56bf553e4e024e77f"
    );
    assert_eq!(
        key.address().to_string().to_lowercase(),
        "0x77523a6981c9e7a1d9d830263569f4c4f56b82b9"
    );
    assert!(!format!("{key:?}").contains("0101"));
    assert_eq!("01".parse::<NotaryKey>().unwrap_err(), InvalidNotaryKey);
}
