//! A seller books, proves and archives its sales when its notary or its database lets it down.

use std::{fs, net::SocketAddr, time::Duration};

use earnest_sandbox::Role;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::CancellationToken;

use crate::{
    money::rig::{Books, Hand, Model, Postgres, streamed},
    relay::{Link, Relay},
    support::{Market, PRICE},
};

#[tokio::test]
async fn a_sale_is_proved_to_a_notary_that_has_moved_since_the_deal_opened() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let new = market.setting_of(Role::Notary, "listen");
    let first_home = Relay::to(&new).await;
    let old = first_home.url().replace("http://", "");
    market.edit_file("manifest.toml", &new, &old);
    market.kill_and_revive(Role::Proxy).await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    deal.buy(1, 0, "Hello").await;

    first_home.cut(Link::Down);
    market.edit_file("manifest.toml", &old, &new);
    market.kill_and_revive(Role::Proxy).await;
    hand.escrow.request_close(deal.terms()).await.unwrap();
    assert_eq!(market.settlement_of(deal.id).await.paid, PRICE);
}

/// Sells calls of these sizes, and closes the deal with a notary that takes bundles up to `limit`.
/// Returns what the seller is paid, and how often it was refused.
async fn claim(limit: usize, sizes: &[usize]) -> (u64, usize) {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let setting = format!("EARNEST_NOTARY__LIMITS__BUNDLE_BYTES={limit}");
    fs::write(market.dir().join(".env"), setting).unwrap();
    market.kill_and_revive(Role::Notary).await;
    market.kill_and_revive(Role::Proxy).await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    for (number, &size) in (1..).zip(sizes) {
        deal.buy(number, 0, &format!("simulate bytes=8\n{}", "x".repeat(size))).await;
    }

    hand.escrow.request_close(deal.terms()).await.unwrap();
    let paid = market.settlement_of(deal.id).await.paid;
    (paid, market.read_file(&Role::Proxy.log_file()).matches("refused the claim").count())
}

#[tokio::test]
async fn a_refused_claim_is_not_sent_at_every_tick() {
    assert_eq!(claim(1024, &[10]).await, (0, 1));
}

#[tokio::test]
async fn the_sales_before_a_refused_bundle_are_still_paid() {
    assert_eq!(claim(12 << 20, &[4 << 20, 12 << 20]).await.0, PRICE);
}

#[tokio::test]
async fn a_free_order_that_outlasts_its_deal_leaves_no_prompt() {
    let (market, model) = Model::market("--dispute-window 4 --price 0").await;
    let (hand, books) = (Hand::new(&market).await, Books::of(&market, Role::Proxy).await);
    let (deal, call) = (hand.open(hand.terms()).await, streamed("Hello"));
    let order = deal.order(1, &call, |order| order.maxPrice = 0);
    let running = hand.send(&call, &order).await.unwrap();
    hand.escrow.request_close(deal.terms()).await.unwrap();
    market.settlement_of(deal.id).await;
    // Long enough for the seller to visit the settled deal several times.
    tokio::time::sleep(Duration::from_millis(1500)).await;

    model.finish_streams();
    running.bytes().await.unwrap();
    books.until_sellers_deals_are_settled().await;
    assert_eq!(books.count("SELECT COUNT(*) AS n FROM orders WHERE state = 'sold'").await, 1);
    assert_eq!(books.count("SELECT COUNT(*) AS n FROM blobs").await, 0);
}

const PROMPT: &str = "The confirmation of this sale is lost";

/// Relays a connection to PostgreSQL, and cuts the first that would confirm storing [`PROMPT`].
async fn lose_commit(
    mut client: TcpStream,
    database: SocketAddr,
    lost: CancellationToken,
) -> io::Result<()> {
    let mut server = TcpStream::connect(database).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let [mut request, mut answer] = [64 << 10; 2].map(Vec::with_capacity);
    let mut has_prompt = false;
    loop {
        tokio::select! {
            Ok(1..) = client.read_buf(&mut request) => {
                has_prompt |= String::from_utf8_lossy(&request).contains(PROMPT);
                server.write_all(&request).await?;
                request.clear();
            }
            Ok(1..) = server.read_buf(&mut answer) => {
                let confirms = String::from_utf8_lossy(&answer).contains("COMMIT");
                if has_prompt && confirms && !lost.is_cancelled() {
                    lost.cancel();
                    return Ok(());
                }
                client.write_all(&answer).await?;
                answer.clear();
            }
            else => return Ok(()),
        }
    }
}

#[tokio::test]
async fn a_sale_whose_commit_is_never_confirmed_gets_its_receipt_and_is_billed_once() {
    let (postgres, mut market) = (Postgres::start().await, Market::start("--no-audit").await);
    let database = postgres.url.split(['@', '/']).nth(3).unwrap().to_owned();
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = postgres.url.replace(&database, &relay.local_addr().unwrap().to_string());
    let lost = CancellationToken::new();
    let losing = lost.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = relay.accept().await {
            tokio::spawn(lose_commit(client, database.parse().unwrap(), losing.clone()));
        }
    });
    market.set_setting(Role::Proxy, "books", &url);
    market.kill_and_revive(Role::Proxy).await;

    let hand = Hand::new(&market).await;
    hand.open(hand.terms()).await.buy(1, 0, PROMPT).await;
    assert!(lost.is_cancelled());
    let books = Books::of(&market, Role::Proxy).await;
    assert_eq!(books.count("SELECT billed AS n FROM deals").await, PRICE);
}
