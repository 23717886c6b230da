//! Stands between the buyer and the proxy, and logs all that a seller sees of each order.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{ConnectInfo, State},
    http::{HeaderMap, header, request::Parts},
    response::Response,
    serve::ListenerExt,
};
use earnest_buyer::ReceiptId;
use earnest_escrow::method::Payment;
use earnest_service::unix_time;
use futures_util::StreamExt;
use mpp::PaymentCredential;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use url::Url;

#[derive(Clone)]
pub struct Tap {
    address: SocketAddr,
    proxy: Arc<str>,
    http: reqwest::Client,
    orders: Arc<Mutex<Vec<Seen>>>,
}

/// One order.
pub struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub payment: Payment,
    /// The buyer's end of the connection.
    pub port: u16,
    pub unix_time: u64,
    pub arrived: Instant,
    /// When the latest piece of its delivery went out.
    pub ended: Instant,
    /// How many earlier orders were still being delivered when it came.
    pub in_flight: usize,
}

impl Tap {
    pub async fn start(proxy: &str) -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let tap = Self {
            address: listener.local_addr()?,
            proxy: proxy.into(),
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?,
            orders: Arc::default(),
        };
        let router = Router::new().fallback(relay).with_state(tap.clone());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, service).into_future());
        Ok(tap)
    }

    pub fn url(&self) -> Url {
        format!("http://{}", self.address).parse().expect("an address makes a URL")
    }

    /// The orders since the last time, as they arrived.
    pub fn take(&self) -> Vec<Seen> {
        let mut orders = std::mem::take(&mut *self.orders.lock());
        for at in 0..orders.len() {
            let is_open = |earlier: &&Seen| earlier.ended > orders[at].arrived;
            orders[at].in_flight = orders[..at].iter().filter(is_open).count();
        }
        orders
    }

    /// Logs a request if it is an order, and gives its place in the log.
    fn log(&self, head: &Parts, body: Bytes, port: u16) -> Option<usize> {
        let arrived = Instant::now();
        let credential = head.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
        let payment = PaymentCredential::from_header(credential).ok()?.payload_as().ok()?;
        let mut orders = self.orders.lock();
        orders.push(Seen {
            path: head.uri.to_string(),
            headers: head.headers.clone(),
            body,
            payment,
            port,
            unix_time: unix_time(),
            arrived,
            ended: arrived,
            in_flight: 0,
        });
        Some(orders.len() - 1)
    }
}

impl Seen {
    /// The id that the agent is given, if this is one of its requests.
    pub fn receipt(&self) -> String {
        let order = &self.payment.order.message;
        ReceiptId { deal: order.deal, number: order.number }.to_string()
    }
}

async fn relay(
    State(tap): State<Tap>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    head: Parts,
    body: Bytes,
) -> Response {
    let place = tap.log(&head, body.clone(), peer.port());
    let request = tap.http.request(head.method, format!("{}{}", tap.proxy, head.uri));
    let answer = request.headers(head.headers).body(body).send().await.expect("the proxy is up");
    let (status, headers) = (answer.status(), answer.headers().clone());
    let delivery = answer.bytes_stream().inspect(move |_| {
        if let Some(seen) = tap.orders.lock().get_mut(place.unwrap_or(usize::MAX)) {
            seen.ended = Instant::now();
        }
    });
    let mut response = Response::new(Body::from_stream(delivery));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
