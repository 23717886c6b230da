//! A notary, a prover and a verifier around one upstream port.

pub mod pki;
pub mod program;
pub mod rogue;
pub mod script;

use bytes::Bytes;
use earnest_leg::{
    Anchors, Credential, Error, Event, Leg, NotaryLink, Opener, ProveError, Prover, ProverConfig,
    Request, Response, UpstreamReply, open,
};
use earnest_notary::{Config, NotaryKey, ServeError};
use hyper::Method;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use self::pki::Pki;

pub const TOKEN: &str = "a prover's access token";
pub const KEY: &str = "sk-test-4f9c2d71e8b05a36";

pub async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Holds a port without listening. No other test is given it, yet a server that names it can bind.
pub fn reserve() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// Lists `localhost` and `127.0.0.1` at this port.
pub fn config(port: u16) -> Config {
    let host = |name| format!("{{ name = '{name}', port = {port}, local = true }}");
    let (name, address) = (host("localhost"), host("127.0.0.1"));
    toml::from_str(&format!(
        "listen = '127.0.0.1:0'\ntokens = [{TOKEN:?}]\nhosts = [{name}, {address}]"
    ))
    .unwrap()
}

/// A running notary.
pub struct Notary {
    pub link: NotaryLink,
    pub key: NotaryKey,
    pub shutdown: CancellationToken,
    pub task: JoinHandle<Result<(), ServeError>>,
}

impl Notary {
    pub async fn start(config: Config, key: NotaryKey) -> Self {
        let listener = TcpListener::bind(config.listen).await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let link = NotaryLink { address, key: key.seal_key(), token: TOKEN.into() };
        let shutdown = CancellationToken::new();
        let task =
            tokio::spawn(earnest_notary::serve(listener, config, key.clone(), shutdown.clone()));
        Self { link, key, shutdown, task }
    }
}

pub struct Rig {
    pub notary: Notary,
    pub pki: Pki,
    pub port: u16,
    /// Keeps no connection warm, so that each call is exactly one connection.
    pub prover: Prover,
    pub anchors: Anchors,
}

impl Rig {
    pub async fn new(pki: Pki, port: u16) -> Self {
        Self::with_config(pki, config(port)).await
    }

    pub async fn with_config(pki: Pki, config: Config) -> Self {
        let port = config.hosts[0].port;
        let notary = Notary::start(config, NotaryKey::generate()).await;
        let anchors = Anchors::new(&[notary.link.key], &pki.roots()).unwrap();
        let prover = Prover::new(ProverConfig {
            max_warm: 0,
            ..ProverConfig::new(notary.link.clone(), pki.roots())
        });
        Self { prover: prover.unwrap(), notary, pki, port, anchors }
    }

    /// The default settings, which keep connections warm.
    pub fn prover_config(&self) -> ProverConfig {
        ProverConfig::new(self.notary.link.clone(), self.pki.roots())
    }

    pub fn post(&self, path: &str, body: impl Into<Bytes>) -> Request {
        Request {
            method: Method::POST,
            host: "localhost".into(),
            port: self.port,
            path: path.into(),
            headers: vec![("content-type".into(), "text/plain".into())],
            body: body.into(),
            credential: Some(credential().shape("authorization", "Bearer ")),
            binding: "order-1/node-a".into(),
        }
    }

    pub fn get(&self, path: &str) -> Request {
        Request { method: Method::GET, headers: Vec::new(), ..self.post(path, "") }
    }

    pub async fn call(&self, request: &Request) -> Result<UpstreamReply, ProveError> {
        self.prover.call(request, request.credential.as_ref().map(|_| credential()).as_ref()).await
    }

    /// Makes a leg, and checks that opening it burst by burst and opening it whole agree.
    pub async fn attest(&self, request: &Request) -> Result<(Leg, Response), ProveError> {
        let mut attested = attested(self.call(request).await?);
        let mut opener = Opener::new(&self.anchors, request, &attested.opening).unwrap();
        let (mut bursts, mut events) = (Vec::new(), Vec::new());
        while let Some(burst) = attested.next().await? {
            events.extend(opener.push(&burst).unwrap());
            bursts.push(burst);
        }
        let leg = Leg::from_bursts(attested.opening, &bursts).unwrap();
        let response = open(&self.anchors, request, &leg).unwrap();
        assert_eq!(opener.finish().unwrap(), response.opened);
        assert_eq!(response.opened.digest, leg.digest());
        assert_eq!(leg.fold(&request.body).unfold(&request.body).as_ref(), Some(&leg));
        assert_eq!(events.last(), Some(&Event::End));
        assert!(body_of(&events) == response.body);
        Ok((leg, response))
    }

    /// Why the leg does not open.
    pub fn refusal(&self, request: &Request, leg: &Leg) -> Error {
        open(&self.anchors, request, leg).expect_err("the leg opened")
    }

    /// What a verifier that reads the leg as a stream would have passed on.
    pub fn events(&self, request: &Request, leg: &Leg) -> Vec<Event> {
        Opener::new(&self.anchors, request, &leg.opening)
            .unwrap()
            .push(&leg.to_burst())
            .unwrap_or_default()
    }
}

pub fn credential() -> Credential {
    Credential::new(KEY.into()).unwrap()
}

pub fn attested(reply: UpstreamReply) -> earnest_leg::Attested {
    match reply {
        UpstreamReply::Attested(attested) => attested,
        UpstreamReply::Unattested { status, body, .. } => panic!("status {status}: {body:?}"),
    }
}

pub fn body_of(events: &[Event]) -> Vec<u8> {
    events
        .iter()
        .flat_map(|event| if let Event::Data(data) = event { &data[..] } else { &[] })
        .copied()
        .collect()
}

pub fn contains(haystack: &[u8], needle: &str) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle.as_bytes())
}

/// Asserts that a `Result` is an error of this pattern.
macro_rules! assert_fails {
    ($result:expr, $error:pat) => {
        match $result {
            Err($error) => {}
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
pub(crate) use assert_fails;
