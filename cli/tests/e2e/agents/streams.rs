//! Events on their way from the upstream to the agent.

use std::{fs, process::Stdio};

use earnest_sandbox::{Client, Role};
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    net::{TcpSocket, TcpStream},
    process::{Child, Command},
};

use super::{
    rig::{metered_models, soon, until, with},
    upstream::{DONE, Upstream, chunk, data},
};
use crate::support::{CHAT, request};

/// An nginx that buffers, as it does by default.
struct Nginx {
    url: String,
    _process: Child,
    _dir: TempDir,
}

impl Nginx {
    async fn before(target: &str) -> Self {
        // Bound and not listening, so that nobody else takes the port before nginx does.
        let reserved = TcpSocket::new_v4().unwrap();
        reserved.set_reuseaddr(true).unwrap();
        reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (address, dir) = (reserved.local_addr().unwrap(), TempDir::new().unwrap());
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let folders = folders.map(|kind| format!("{kind}_temp_path temp;")).concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders}
             server {{ listen {address}; location / {{ proxy_pass {target}; }} }} }}"
        );
        fs::write(dir.path().join("config"), config).unwrap();
        let mut process = Command::new("nginx")
            .args(["-p", ".", "-e", "stderr", "-c", "config"])
            .current_dir(&dir)
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("cannot run nginx; run scripts/test");
        until(async || {
            assert_eq!(process.try_wait().unwrap(), None);
            TcpStream::connect(address).await.is_ok()
        })
        .await;
        Self { url: format!("http://{address}"), _process: process, _dir: dir }
    }
}

#[tokio::test]
async fn each_event_arrives_before_the_next_is_sent_and_nothing_is_added_also_behind_nginx() {
    let (mut upstream, mut market) = Upstream::market("--no-audit").await;
    let endpoints = market.endpoints().clone();
    let (before_proxy, before_buyer) =
        (Nginx::before(&endpoints.proxy).await, Nginx::before(&endpoints.buyer).await);
    for (proxy, buyer) in
        [(&endpoints.proxy, &endpoints.buyer), (&before_proxy.url, &before_buyer.url)]
    {
        market.retune(|config| config.proxy = proxy.parse().unwrap()).await;
        let client = Client::new(buyer, &endpoints.api_key).unwrap();
        let call = tokio::spawn(client.post(CHAT).json(&request("Hello", true)).send());
        let events = upstream.next().await.stream(&chunk("a"));
        let mut response = soon(call).await.unwrap().unwrap();
        assert_eq!(soon(response.chunk()).await.unwrap().unwrap(), chunk("a"));
        for event in [": still thinking\r\n\r\n", &chunk("b")] {
            events.send(event);
            assert_eq!(soon(response.chunk()).await.unwrap().unwrap(), event);
        }
        events.send(DONE);
        drop(events);
        assert_eq!(response.text().await.unwrap(), DONE);
    }
}

#[tokio::test]
async fn when_the_agent_or_the_buyer_hangs_up_the_seller_reads_on_and_bills_the_final_usage_once() {
    let (_file, models) = metered_models();
    let (mut upstream, mut market) = Upstream::market(&format!("--no-audit {models}")).await;
    let body = with(request("Hello", true), json!({"model": "wordy"}));
    let usage =
        data(&json!({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 700}}));
    for (buyer_dies, total) in [(false, 700), (true, 1400)] {
        let call = market.attempt(CHAT, &body, 0);
        let events = upstream.next().await.stream(&chunk("a"));
        drop(call.await.unwrap().unwrap());
        if buyer_dies {
            market.kill_and_revive(Role::Buyer).await;
        }
        events.send(&(chunk("b") + &usage + DONE));
        drop(events);
        market.client().wait_for(|status| status.spent == total).await.unwrap();
    }
    assert_eq!((market.upstream_calls(), market.settle_and_reconcile().await.spent), (2, 1400));
}
