//! What `probe` and `doctor` say of an upstream that has its own paths, and refuses in its own ways.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri},
    serve::Listener,
};
use earnest_escrow::Params;
use earnest_sandbox::chain::{Chain, provision};
use earnest_service::Tls;
use earnest_signed::{B256, Signer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{
    setup::{any_port, shell_with_provider},
    shell::Shell,
    support::printed,
};

const KEY: &str = "sk-Zq81xKp04mWv73Jd";
const BASE: &str = "/api/paas/v4";
const REPLY: &str = r#"{"model":"glm","choices":[{"message":{"content":"From version 4"}}]}"#;

/// The statuses for the right key and for another: of a call, and then of the list of models.
type Manner = [(u16, u16); 2];

#[derive(Default)]
struct Upstream {
    manner: Mutex<Manner>,
    /// The keys that it has been sent.
    keys: Mutex<Vec<String>>,
}

struct Http2(TcpListener, TlsAcceptor);

impl Listener for Http2 {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (tcp, peer) = Listener::accept(&mut self.0).await;
            if let Ok(tls) = self.1.accept(tcp).await {
                return (tls, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl Upstream {
    /// Serves under the CA that the shell trusts, at the shell's `$HOST`.
    async fn start() -> (Arc<Self>, Shell) {
        let (mut shell, _) = shell_with_provider();
        let pem = shell.outside().join("provider.pem");
        let tls = Tls { certificate: pem.clone(), key: pem }.acceptor().unwrap();
        let mut config = (**tls.config()).clone();
        config.alpn_protocols = vec![b"h2".into()];

        let (upstream, (address, listener)) = (Arc::new(Self::default()), any_port().await);
        let shared = upstream.clone();
        let answer =
            async move |method, uri, headers, body| shared.answer(method, uri, headers, body);
        let listener = Http2(listener, Arc::new(config).into());
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        shell.variables.extend([
            ("HOST", format!("https://localhost:{}", address.port())),
            ("EARNEST_UPSTREAM_KEY_CUSTOM", KEY.into()),
        ]);
        (upstream, shell)
    }

    fn answer(
        &self,
        method: Method,
        uri: Uri,
        headers: HeaderMap,
        body: String,
    ) -> (StatusCode, String) {
        let key = headers["authorization"].to_str().unwrap().replace("Bearer ", "");
        self.keys.lock().push(key.clone());
        let [call, list] = *self.manner.lock();
        let (right, wrong) = match (method.as_str(), uri.path().strip_prefix(BASE), &*body) {
            ("POST", Some("/chat/completions"), "{}") => call,
            ("GET", Some("/models"), "") => list,
            ("POST", Some("/chat/completions"), _) if key == KEY => {
                return (StatusCode::OK, REPLY.into());
            }
            _ => return (StatusCode::NOT_FOUND, String::new()),
        };
        // 400 is Google's refusal of a key, and 422 any refusal of the body.
        match if key == KEY { right } else { wrong } {
            400 => (StatusCode::BAD_REQUEST, format!("API key {}... not valid", &key[..9])),
            status => (status.try_into().unwrap(), format!("as for {}...", &key[..9])),
        }
    }
}

#[tokio::test]
async fn a_probe_calls_the_real_path_with_no_real_key_and_fails_on_a_403() {
    let (upstream, mut shell) = Upstream::start().await;
    for (base, answer, status, exit, warning) in [
        (BASE, 401, 401, 0, "null"),
        (BASE, 403, 403, 1, "CDN"),
        ("/v1", 401, 404, 0, "not at this path"),
    ] {
        *upstream.manner.lock() = [(200, answer); 2];
        let output = shell.run(&format!("earnest probe $HOST{base} --ca $EARNEST_CA --json")).await;
        let report = printed(&output);
        assert_eq!((output.status.code(), &report["status"]), (Some(exit), &status.into()));
        assert!(report["warning"].to_string().contains(warning), "{report}");
    }
    assert!(!upstream.keys.lock().contains(&KEY.into()));
}

#[tokio::test]
async fn a_call_is_sold_at_the_upstreams_own_path() {
    let (_upstream, mut shell) = Upstream::start().await;
    let script = format!(
        "UPSTREAM_API_KEY={KEY} earnest sandbox --dir lab --no-audit --model glm \\
           --upstream $HOST{BASE} --upstream-ca $EARNEST_CA >/dev/null &
         until [ -f lab/sandbox.json ]; do kill -0 $!; sleep 0.1; done
         earnest ask --dir lab Hello; kill $!"
    );
    let answer = shell.succeed(&script).await;
    assert!(answer.contains("From version 4"), "{answer}");
    assert!(shell.read("lab/manifest.toml").contains(r#"upstream_path = "/embeddings""#));
}

#[tokio::test]
async fn doctor_tells_a_rejected_key_from_a_block_and_shows_no_part_of_it() {
    let (upstream, mut shell) = Upstream::start().await;
    let ((rpc, listener), (notary, _)) = (any_port().await, any_port().await);
    tokio::spawn(Chain::open(shell.outside()).unwrap().serve(listener));
    let params = Params {
        beacon: B256::repeat_byte(1),
        beacon_genesis: 1,
        beacon_period: 1,
        beacon_margin: 1,
        dispute_window: 1,
        unbond_delay: 2,
    };
    let rpc = format!("http://{rpc}");
    let escrow = provision(rpc.parse().unwrap(), &Signer::generate(), None, params, &[]).await;
    let escrow = escrow.unwrap().domain().contract;
    let setup = format!(
        "earnest init notary --upstream $HOST{BASE} --listen {notary}
         earnest notary 2>notary.log &
         curl -fsk --retry 20 --retry-connrefused https://{notary}/earnest/health
         echo EARNEST_NOTARY_TOKEN=$(cat seller.token) >.env
         earnest init seller --upstream $HOST{BASE}/ --rpc {rpc} --escrow {escrow} --model m \\
           --price 1 --max-input-tokens 9000 --max-output-tokens 9"
    );
    shell.succeed(&setup).await;

    for (manner, ok, detail) in [
        ([(422, 401), (200, 200)], true, "accepts the key"),
        ([(422, 400), (200, 200)], true, "accepts the key"),
        ([(422, 422), (200, 400)], true, "accepts the key"),
        ([(422, 422), (200, 200)], true, "only a paid call"),
        ([(401, 401), (200, 200)], false, "rejects the key, with status 401"),
        ([(400, 400), (200, 200)], false, "rejects the key, with status 400"),
        ([(422, 422), (400, 400)], false, "rejects the key"),
        ([(403, 403), (403, 403)], false, "a CDN may block"),
        ([(403, 401), (200, 200)], false, "to this key alone"),
        ([(402, 401), (200, 200)], false, "out of credit"),
        ([(404, 404), (200, 200)], false, "404 at /api/paas/v4/chat/completions"),
        ([(503, 401), (200, 200)], false, "try again later"),
    ] {
        *upstream.manner.lock() = manner;
        let output = shell.run("EARNEST_LOG=earnest=trace earnest doctor seller --json").await;
        let report = printed(&output);
        let check = report["checks"].as_array().unwrap().last().unwrap();
        assert_eq!((&check["name"], &check["ok"]), (&"key".into(), &ok.into()), "{report}");
        assert!(check["detail"].to_string().contains(detail), "{manner:?}: {check}");
        assert!(!format!("{output:?}").contains(&KEY[3..9]));
    }
}
