use axum::{body::Body, http::HeaderMap};
use futures_util::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::*;

const HOME: &str = "192.0.2.1";
const CALL: &str = "/v1/messages";

/// One request a second, and so ten at once. Its clock stands still, since it starts tomorrow.
fn frozen(behind_front: bool) -> Throttle {
    let limits =
        Limits { unpaid_per_second: 1.try_into().unwrap(), behind_front, ..Limits::default() };
    Throttle::new(&limits, Instant::now() + Duration::from_secs(86_400))
}

struct Shop(TowerToHyperService<Router>);

impl Shop {
    fn open(behind_front: bool) -> Self {
        let sell = async |headers: HeaderMap| match headers.get(header::AUTHORIZATION) {
            Some(credential) if credential == "good" => StatusCode::OK,
            _ => StatusCode::PAYMENT_REQUIRED,
        };
        Self(TowerToHyperService::new(frozen(behind_front).wrap(Router::new().fallback(sell))))
    }

    async fn ask(&self, from: &str, path: &str, headers: &[(&str, &str)]) -> u16 {
        let request = Request::post(path).extension(Peer(from.parse().unwrap()));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        self.0.call(request.body(Body::empty()).unwrap()).await.unwrap().status().as_u16()
    }

    /// How many unpaid requests are answered before one is refused.
    async fn drain(&self, from: &str, headers: &[(&str, &str)]) -> u32 {
        for answered in 0..100 {
            if self.ask(from, CALL, headers).await == 429 {
                return answered;
            }
        }
        panic!("there is no limit");
    }
}

#[test]
fn an_allowance_refills_at_its_rate_up_to_its_burst() {
    let (throttle, allowance) = (frozen(false), AtomicU64::new(0));
    let granted = |second: u64| {
        (0..100).filter(|_| throttle.spend_at(&allowance, second * 1_000_000_000)).count()
    };
    assert_eq!([0, 0, 3, 1000].map(granted), [10, 0, 3, 10]);
}

#[tokio::test]
async fn no_header_gets_an_unpaid_request_past_the_limit() {
    let shop = Shop::open(false);
    assert_eq!(shop.drain(HOME, &[]).await, 10);
    assert_eq!(shop.ask(HOME, "/earnest/terms", &[("authorization", "good")]).await, 429);
    assert_eq!(shop.drain(HOME, &[("x-forwarded-for", "192.0.2.2")]).await, 0);
}

#[tokio::test]
async fn a_paid_call_never_waits_and_a_bad_credential_does() {
    let shop = Shop::open(false);
    let at_once =
        |credential| shop.ask(HOME, CALL, &[("authorization", credential)]).now_or_never();
    assert_eq!(at_once("bad"), Some(402));
    assert_eq!(shop.drain(HOME, &[]).await, 9);
    assert_eq!((at_once("bad"), at_once("good")), (None, Some(200)));
    assert_eq!(shop.drain(HOME, &[]).await, 2);
}

#[tokio::test]
async fn a_subscriber_is_a_whole_ipv6_network_and_behind_a_front_the_last_address_forwarded() {
    let shop = Shop::open(true);
    assert_eq!(shop.drain("2001:db8::1", &[]).await, 10);
    assert_eq!(shop.drain("2001:db8::2", &[]).await, 0);

    let shop = Shop::open(true);
    assert_eq!(shop.drain(HOME, &[("x-forwarded-for", "192.0.2.7, 192.0.2.9")]).await, 10);
    assert_eq!(shop.drain("192.0.2.2", &[("x-forwarded-for", "192.0.2.8, 192.0.2.9")]).await, 0);
}
