//! Two proxies on one PostgreSQL, behind HAProxy.

use std::{fs, process::Command};

use earnest_sandbox::Role;
use futures_util::future::join_all;

use super::rig::{Books, Hand, Model, Postgres, Process, ask, free_address, reconcile, until};
use crate::support::{CHAT, Market, PRICE, receipt_id, request};

/// Moves the sandbox's proxy to `postgres`, starts another, and puts the buyer behind a balancer.
async fn replicate(market: &mut Market, postgres: &Postgres) -> [Process; 2] {
    let (first, second, front) =
        (market.setting_of(Role::Proxy, "listen"), free_address(), free_address());
    market.kill(Role::Proxy).await;
    market.set_setting(Role::Proxy, "books", &postgres.url);
    let settings =
        market.read_file(&Role::Proxy.config_file()).replace(&first, &second.to_string());
    fs::write(market.dir().join("second.toml"), settings).unwrap();
    market.revive(Role::Proxy).await.unwrap();
    let replica = Process::earnest(market, Role::Proxy, "second.toml").await;

    let balancing = format!(
        "defaults
            mode http
            timeout connect 5s
            timeout client 10m
            timeout server 10m
            option redispatch 1
        listen proxies
            bind {front}
            balance roundrobin
            server first {first}
            server second {second}\n"
    );
    fs::write(market.dir().join("haproxy.cfg"), balancing).unwrap();
    let mut haproxy = Command::new("haproxy");
    let balancer =
        Process::start(haproxy.args(["-db", "-f", "haproxy.cfg"]).current_dir(market.dir()), front)
            .await;
    market.set_setting(Role::Buyer, "proxy", &format!("http://{front}"));
    market.kill_and_revive(Role::Buyer).await;
    [replica, balancer]
}

#[tokio::test]
async fn two_replicas_serve_one_deal_and_one_is_killed_mid_stream() {
    let postgres = Postgres::start().await;
    let (mut market, model) = Model::market("--dispute-window 20").await;
    let _processes = replicate(&mut market, &postgres).await;
    let books = Books::of(&market, Role::Proxy).await;

    let answers = join_all((0..20).map(|_| market.chat("Together"))).await;
    answers.iter().for_each(|answer| drop(receipt_id(answer)));
    assert_eq!(
        books.count("SELECT COUNT(DISTINCT replica) AS n FROM orders WHERE state = 'sold'").await,
        2
    );

    let running = "SELECT COUNT(DISTINCT replica) AS n FROM orders WHERE state = 'running'";
    let mut streams = Vec::new();
    until("each replica is mid-stream", async || {
        streams.push(market.send(CHAT, &request("Stream", true)).await.error_for_status().unwrap());
        (books.count(running).await == 2).then_some(())
    })
    .await;
    market.kill(Role::Proxy).await;
    model.finish_streams();
    receipt_id(&market.chat("Meanwhile").await);

    // A stream that was cut ends in an error once the survivor has voided it, and costs nothing.
    let streams =
        join_all(streams.into_iter().map(|stream| async { stream.text().await.unwrap() })).await;
    let (whole, cut): (Vec<_>, Vec<_>) =
        streams.iter().partition(|events| events.ends_with("data: [DONE]\n\n"));
    assert!(!whole.is_empty() && !cut.is_empty(), "{streams:?}");
    assert!(cut.iter().all(|events| events.contains("earnest_seller_unavailable")), "{cut:?}");
    assert_eq!(model.times_asked("Stream"), streams.len());

    let status = reconcile(&market).await;
    assert_eq!((status.deals.len(), status.spent), (1, (21 + whole.len() as u64) * PRICE));
    assert_eq!(books.count("SELECT COUNT(*) AS n FROM blobs").await, 0);
}

#[tokio::test]
async fn copies_of_one_order_at_both_replicas_run_once() {
    let postgres = Postgres::start().await;
    let (mut market, model) = Model::market("--dispute-window 16").await;
    let _processes = replicate(&mut market, &postgres).await;
    let hand = Hand::at(&market, market.setting_of(Role::Buyer, "proxy")).await;
    let deal = hand.open(hand.terms()).await;

    let call = ask("Once");
    let order = deal.order(1, &call, |_| {});
    let copies = join_all((0..50).map(|_| hand.buy(&call, &order))).await;
    assert!(copies.iter().all(|copy| copy.receipt == copies[0].receipt));
    assert_eq!(model.times_asked("Once"), 1);

    // The cap has room for nine more, whichever replica admits them.
    let orders: Vec<_> = (2..32).map(|number| deal.order(number, &call, |_| {})).collect();
    let sent = join_all(orders.iter().map(|order| hand.send(&call, order))).await;
    assert_eq!(sent.iter().filter(|sent| sent.is_ok()).count(), 9);
}
