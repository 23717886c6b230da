//! Sessions, against the sandbox's stand-in for the channel precompile.

use earnest_escrow::Wallet;
use earnest_sandbox::Role;
use earnest_signed::B256;
use futures_util::future::join_all;
use mpp::{
    PaymentCredential,
    client::{
        Fetch, PaymentProvider, TempoSessionProvider, channel_ops::precompile_descriptor_from_wire,
    },
    protocol::methods::tempo::sign_precompile_voucher,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tempo_alloy::contracts::precompiles::{
    ITIP20ChannelReserve::requestCloseCall, TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE,
};
use toml::{Table, toml};

use super::stall::{Answer, Stall, until};
use crate::support::{CHAT, PRICE, request};

/// What the seller suggests, at the flat price.
const DEPOSIT: u64 = 20 * PRICE;

const METERED: &str = r#"
[models.metered.rates]
input = "1"
output = "10"
max_input_tokens = 100000
max_output_tokens = 10000
"#;

impl Stall {
    /// The `mpp` crate's client for sessions.
    fn sessions(&self) -> TempoSessionProvider {
        TempoSessionProvider::new(self.key(), &self.market.endpoints().rpc).unwrap()
    }

    /// A credential that opens a new channel and pays for one call.
    pub async fn opening(&self, body: &Value) -> PaymentCredential {
        self.sessions().pay(&self.offer("session", CHAT, body).await).await.unwrap()
    }

    /// A voucher on the channel that `opening` opened, under a fresh challenge.
    async fn voucher(&self, opening: &PaymentCredential, amount: u64) -> PaymentCredential {
        let id = B256::deserialize(&opening.payload["channelId"]).unwrap();
        let chain = self.escrow.domain().chain_id;
        let payload = json!({
            "action": "voucher",
            "channelId": id,
            "descriptor": opening.payload["descriptor"],
            "cumulativeAmount": amount.to_string(),
            "signature": sign_precompile_voucher(&self.key(), id, amount.into(), chain).await.unwrap(),
        });
        let challenge = self.offer("session", CHAT, &request("Hello", false)).await;
        PaymentCredential::new(challenge.to_echo(), payload)
    }

    /// Asks the chain, and not the seller, to close a channel.
    pub async fn request_close(&self, opening: &PaymentCredential) {
        let descriptor = Deserialize::deserialize(&opening.payload["descriptor"]).unwrap();
        let descriptor = precompile_descriptor_from_wire(&descriptor).unwrap();
        let wallet = Wallet::connect(self.market.anvil().unwrap().rpc.clone(), &self.payer).await;
        wallet.unwrap().send(RESERVE, requestCloseCall { descriptor }).await.unwrap();
    }

    /// What closed channels have paid the seller, and what they have returned to the payer.
    pub async fn payouts(&self) -> (Vec<u64>, Vec<u64>) {
        let returned = self.transfers(RESERVE, self.payer.address()).await;
        (self.transfers(RESERVE, self.seller()).await, returned)
    }
}

#[tokio::test]
async fn two_clients_run_sessions_and_pay_only_attested_prices() {
    let extra = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&extra, METERED).unwrap();
    let mut stall = Stall::start(&format!("--manifest-extra {}", extra.path().display())).await;
    let metered = |stream| {
        let mut body = request("simulate bytes=400", stream);
        body["model"] = "metered".into();
        body["stream_options"] = if stream { json!({"include_usage": true}) } else { Value::Null };
        // The simulated provider counts tokens by the body's length, so both forms get the same.
        body["user"] = "-".repeat(300 - body.to_string().len()).into();
        body
    };
    let offers = stall.offers(CHAT, &metered(false)).await;
    assert!(offers.iter().map(|offer| offer.intent.as_str()).eq(["session", "order"]));

    // The last voucher is for more than the deposit that the first call's challenge suggests.
    let failing = request("simulate status=500", false);
    let bodies = [request("Hello", false), failing, metered(false), metered(true)];
    for client in ["mpp", "mppx"] {
        stall.change_payer().await;
        let answers = if client == "mpp" {
            let (sessions, mut answers) = (stall.sessions(), Vec::new());
            for body in &bodies {
                let unpaid = stall.post(CHAT, body).header("accept-payment", "tempo/session");
                answers.push(Answer::of(unpaid.send_with_payment(&sessions).await.unwrap()).await);
            }
            sessions.close(&stall.http, &stall.url(CHAT)).await.unwrap().unwrap();
            answers
        } else {
            let printed = stall.script("mppx-node", "mppx.mjs", "session", &bodies).await;
            Vec::deserialize(&printed["session"]["answers"]).unwrap()
        };

        assert_eq!(answers[1].error(), (500, "a simulated failure".into()), "{client}");
        let mut prices = Vec::new();
        for answer in [&answers[0], &answers[2], &answers[3]] {
            answer.payment_receipt();
            let (file, valid) = stall.receipt(answer).await;
            assert!(valid && file.purchase.order.message.buyer == stall.payer.address());
            prices
                .push((file.purchase.receipt.message.price, file.purchase.order.message.maxPrice));
        }
        assert_eq!((prices[0], prices[1].0), ((PRICE, PRICE), prices[2].0), "{client}");
        assert!(0 < prices[1].0 && prices[1].0 < prices[1].1, "{prices:?}");

        let spent: u64 = prices.iter().map(|(price, _)| price).sum();
        let deposits = stall.transfers(stall.payer.address(), RESERVE).await;
        assert!(deposits.len() > 1, "{client} never topped up");
        let (captured, returned) = stall.payouts().await;
        let rest = deposits.iter().sum::<u64>() - spent;
        assert_eq!((captured.last(), returned), (Some(&spent), vec![rest]), "{client}");
    }
}

#[tokio::test]
async fn a_voucher_is_served_once_and_a_request_to_close_is_settled_unprompted() {
    let mut stall = Stall::start("").await;
    let body = request("simulate delay_ms=300", false);
    let opening = stall.opening(&body).await;
    let copies = join_all((0..50).map(|_| Answer::to(stall.paid(CHAT, &body, &opening)))).await;
    stall.restart(Table::new()).await;
    let first = Answer::to(stall.paid(CHAT, &body, &opening)).await;
    assert_eq!(first.payment_receipt().extensions["spent"], PRICE.to_string());
    assert!(copies.iter().all(|copy| copy.body == first.body), "{copies:?}");

    let mut forged = stall.voucher(&opening, PRICE).await;
    forged.payload["cumulativeAmount"] = (2 * PRICE).to_string().into();
    let mut elsewhere = stall.voucher(&opening, 2 * PRICE).await;
    elsewhere.payload["descriptor"]["operator"] = json!(stall.payer.address());
    let mut foreign = stall.voucher(&opening, 2 * PRICE).await;
    foreign.challenge.id = "another seller's".into();
    let unopened = stall.voucher(&stall.opening(&body).await, PRICE).await;
    for (voucher, status, kind) in [
        (stall.voucher(&opening, DEPOSIT + 1).await, 402, "session/amount-exceeds-deposit"),
        (forged, 402, "session/invalid-signature"),
        (elsewhere, 402, "verification-failed"),
        (foreign, 402, "session/challenge-not-found"),
        (unopened, 410, "session/channel-not-found"),
    ] {
        Answer::to(stall.paid(CHAT, &body, &voucher)).await.assert_problem(status, kind);
    }
    let short = stall.paid(CHAT, &body, &stall.voucher(&opening, PRICE + 1).await);
    let short = Answer::to(short).await.assert_problem(402, "session/insufficient-balance");
    assert_eq!(short["detail"], "the voucher must be for at least $0.002");
    assert_eq!(short["requiredTopUp"], (PRICE - 1).to_string());
    assert_eq!(stall.market.upstream_calls(), 1);

    // Ten calls race for room for three.
    let vouchers = join_all((0..10).map(|_| stall.voucher(&opening, 4 * PRICE))).await;
    let race =
        join_all(vouchers.iter().map(|voucher| Answer::to(stall.paid(CHAT, &body, voucher))));
    assert_eq!(race.await.iter().filter(|answer| answer.status == 200).count(), 3);

    // The payer asks to close while the seller is down, in the middle of a call.
    let (slow, voucher) = (request("simulate events=3 pause_ms=30000", true), 9 * PRICE);
    let voucher = stall.voucher(&opening, voucher).await;
    assert_eq!(stall.paid(CHAT, &slow, &voucher).send().await.unwrap().status(), 200);
    stall.market.kill(Role::Proxy).await;
    stall.request_close(&opening).await;
    stall.restart(Table::new()).await;
    until(async || !stall.payouts().await.1.is_empty()).await;
    assert_eq!(stall.payouts().await, (vec![4 * PRICE], vec![DEPOSIT - 4 * PRICE]));
    let late = stall.paid(CHAT, &body, &stall.voucher(&opening, 10 * PRICE).await);
    Answer::to(late).await.assert_problem(410, "session/channel-finalized");

    stall.restart(toml! { challenge_seconds = 0 }).await;
    let expired = stall.paid(CHAT, &body, &stall.voucher(&opening, 10 * PRICE).await);
    Answer::to(expired).await.assert_problem(402, "session/challenge-not-found");
}

#[tokio::test]
async fn neither_an_idle_channel_nor_an_endless_call_holds_up_the_money() {
    let mut stall = Stall::start("").await;
    let failing = request("simulate status=500", false);
    let unused = stall.opening(&failing).await;
    assert_eq!(Answer::to(stall.paid(CHAT, &failing, &unused)).await.status, 500);
    stall.restart(toml! { idle_seconds = 0 }).await;
    until(async || !stall.payouts().await.1.is_empty()).await;
    assert_eq!(stall.payouts().await, (vec![], vec![DEPOSIT]));

    stall.restart(toml! { idle_seconds = 3600 }).await;
    let (body, endless) =
        (request("Hello", false), request("simulate events=9 pause_ms=60000", true));
    let opening = stall.opening(&body).await;
    Answer::to(stall.paid(CHAT, &body, &opening)).await.payment_receipt();
    let running =
        stall.paid(CHAT, &endless, &stall.voucher(&opening, 2 * PRICE).await).send().await;
    assert_eq!(running.unwrap().status(), 200);
    stall.request_close(&opening).await;
    let late = stall.paid(CHAT, &body, &stall.voucher(&opening, 3 * PRICE).await);
    Answer::to(late).await.assert_problem(410, "session/channel-finalized");
    assert_eq!(stall.payouts().await.0, [0; 0]);

    stall.rpc("evm_increaseTime", json!([10 * 60])).await;
    until(async || stall.payouts().await.1.len() == 2).await;
    assert_eq!(stall.payouts().await, (vec![PRICE], vec![DEPOSIT, DEPOSIT - PRICE]));
}
