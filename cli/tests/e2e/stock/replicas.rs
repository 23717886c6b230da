//! Two proxies on one PostgreSQL.

use std::fs;

use earnest_sandbox::Role;
use futures_util::future::join_all;
use mpp::PaymentCredential;
use serde_json::Value;

use super::stall::{Answer, Stall, until};
use crate::{
    money::rig::{Postgres, Process, free_address},
    support::{CHAT, PRICE, request},
};

#[tokio::test]
async fn replicas_serve_a_payment_once_and_refund_or_close_once() {
    let (postgres, mut stall) = (Postgres::start().await, Stall::start("").await);
    let market = &mut stall.market;
    let addresses = [market.setting_of(Role::Proxy, "listen"), free_address().to_string()];
    market.set_setting(Role::Proxy, "books", &postgres.url);
    let second = market.read_file(&Role::Proxy.config_file()).replace(&addresses[0], &addresses[1]);
    fs::write(market.dir().join("second.toml"), second).unwrap();
    market.kill_and_revive(Role::Proxy).await;
    let _second = Process::earnest(market, Role::Proxy, "second.toml").await;

    let to_both = async |body: &Value, credential: &PaymentCredential, copies| {
        let credential = mpp::format_authorization(credential).unwrap();
        let send = |address| {
            let request = stall.http.post(format!("http://{address}{CHAT}")).json(body);
            Answer::to(request.header("authorization", &credential))
        };
        join_all(addresses.iter().cycle().take(copies).map(send)).await
    };
    let body = request("simulate delay_ms=300", false);
    let opening = stall.opening(&body).await;
    for credential in [&stall.charge(CHAT, &body).await, &opening] {
        let copies = to_both(&body, credential, 20).await;
        copies[0].payment_receipt();
        assert!(copies.iter().all(|copy| copy.body == copies[0].body), "{copies:?}");
    }
    assert_eq!(stall.market.upstream_calls(), 2);

    let failing = request("simulate status=500", false);
    to_both(&failing, &stall.charge(CHAT, &failing).await, 2).await;
    until(async || !stall.refunds().await.is_empty()).await;
    stall.request_close(&opening).await;
    until(async || !stall.payouts().await.1.is_empty()).await;
    assert_eq!((stall.payments().await, stall.refunds().await), (vec![PRICE; 2], vec![PRICE]));
    assert_eq!(stall.payouts().await.0, [PRICE]);
}
