//! A sandbox on anvil, and a payer that has only a key and some PathUSD.

use std::{collections::HashMap, fs, path::Path, time::Duration};

use alloy::primitives::{U256, keccak256};
use earnest_escrow::Escrow;
use earnest_harness::ReceiptFile;
use earnest_sandbox::Role;
use earnest_signed::{Address, B256, Signer};
use mpp::{
    PaymentChallenge, PaymentCredential, PrivateKeySigner,
    client::{PaymentProvider, TempoProvider},
};
use reqwest::{Client, RequestBuilder, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{CHAT, Market, earnest, printed};

pub struct Stall {
    pub market: Market,
    pub payer: Signer,
    /// The escrow, with the payer's key.
    pub escrow: Escrow,
    pub http: Client,
}

/// A response, from whichever client.
#[derive(Debug, Deserialize)]
pub struct Answer {
    pub status: u16,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Stall {
    pub async fn start(options: &str) -> Self {
        let market = Market::start(&format!("--anvil --no-audit {options}")).await;
        let (payer, escrow) = funded(&market).await;
        Self { market, payer, escrow, http: Client::new() }
    }

    /// Carries on as somebody else.
    pub async fn change_payer(&mut self) {
        (self.payer, self.escrow) = funded(&self.market).await;
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.market.endpoints().proxy)
    }

    pub fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(self.url(path)).json(body)
    }

    /// A request with a credential.
    pub fn paid(&self, path: &str, body: &Value, credential: &PaymentCredential) -> RequestBuilder {
        let credential = mpp::format_authorization(credential).unwrap();
        self.post(path, body).header("authorization", credential)
    }

    pub fn key(&self) -> PrivateKeySigner {
        PrivateKeySigner::from_bytes(&self.payer.secret().into()).unwrap()
    }

    /// The `mpp` crate's client for charges.
    pub fn charges(&self) -> TempoProvider {
        let charges = TempoProvider::new(self.key(), &self.market.endpoints().rpc).unwrap();
        charges.with_expected_chain_id(self.escrow.domain().chain_id)
    }

    /// The challenges in the 402 for a request.
    pub async fn offers(&self, path: &str, body: &Value) -> Vec<PaymentChallenge> {
        let unpaid = self.post(path, body).send().await.unwrap();
        assert_eq!(unpaid.status(), 402);
        let offers = unpaid.headers().get_all("www-authenticate").iter();
        offers
            .map(|offer| PaymentChallenge::from_header(offer.to_str().unwrap()).unwrap())
            .collect()
    }

    pub async fn offer(&self, intent: &str, path: &str, body: &Value) -> PaymentChallenge {
        let offers = self.offers(path, body).await;
        offers.into_iter().find(|offer| offer.intent.as_str() == intent).unwrap()
    }

    /// A signed transfer for a request, which has not been sent.
    pub async fn charge(&self, path: &str, body: &Value) -> PaymentCredential {
        self.charges().pay(&self.offer("charge", path, body).await).await.unwrap()
    }

    /// Runs a client's script, whose `steps` each send all of `bodies` to Chat Completions.
    pub async fn script(&self, program: &str, file: &str, steps: &str, bodies: &[Value]) -> Value {
        let endpoints = self.market.endpoints();
        let job = json!({
            "proxy": endpoints.proxy,
            "rpc": endpoints.rpc,
            "chainId": self.escrow.domain().chain_id,
            "key": B256::new(self.payer.secret()),
            "url": self.url(CHAT),
            "bodies": bodies.iter().map(Value::to_string).collect::<Vec<_>>(),
        });
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).kill_on_drop(true);
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/stock").join(file));
        let output = command.arg(steps).arg(job.to_string()).output().await;
        let output =
            output.expect("scripts/tools/mpp-clients.sh installs the clients in .tools/bin");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        printed(&output)
    }

    /// The receipt behind an answer's link, and whether `earnest verify` accepts it.
    pub async fn receipt(&self, answer: &Answer) -> (ReceiptFile, bool) {
        let link = answer.headers["link"].split(['<', '>']).nth(1).unwrap();
        let receipt = self.http.get(self.url(link)).send().await.unwrap();
        let receipt = receipt.error_for_status().unwrap().bytes().await.unwrap();
        let file = self.market.dir().join("receipt.json");
        fs::write(&file, &receipt).unwrap();
        let trust = &self.market.endpoints().trust;
        let verified = earnest([Path::new("verify"), &file, Path::new("--trust"), trust]).await;
        (serde_json::from_slice(&receipt).unwrap(), verified.status.success())
    }

    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let answer = self.http.post(&self.market.endpoints().rpc).json(&call).send().await.unwrap();
        let mut answer: Value = answer.json().await.unwrap();
        assert_eq!(answer["error"], Value::Null, "{method}");
        answer["result"].take()
    }

    /// Each amount that has gone from one account to another. Balances would count gas too.
    pub async fn transfers(&self, from: Address, to: Address) -> Vec<u64> {
        let topics =
            [keccak256("Transfer(address,address,uint256)"), from.into_word(), to.into_word()];
        let filter =
            json!([{"fromBlock": "0x0", "address": self.escrow.token(), "topics": topics}]);
        let logs = self.rpc("eth_getLogs", filter).await;
        let amount = |log: &Value| U256::deserialize(&log["data"]).unwrap().to();
        logs.as_array().unwrap().iter().map(amount).collect()
    }

    pub fn seller(&self) -> Address {
        self.market.escrow().account()
    }

    pub async fn payments(&self) -> Vec<u64> {
        self.transfers(self.payer.address(), self.seller()).await
    }

    pub async fn refunds(&self) -> Vec<u64> {
        self.transfers(self.seller(), self.payer.address()).await
    }

    /// Kills the proxy, and starts it again with these settings added to its own.
    pub async fn restart(&mut self, stock: toml::Table) {
        self.market.kill(Role::Proxy).await;
        let file = self.market.dir().join(Role::Proxy.config_file());
        let mut config: toml::Table = fs::read_to_string(&file).unwrap().parse().unwrap();
        config["stock"].as_table_mut().unwrap().extend(stock);
        fs::write(&file, config.to_string()).unwrap();
        self.market.revive(Role::Proxy).await.unwrap();
    }
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::of(request.send().await.unwrap()).await
    }

    pub async fn of(response: Response) -> Self {
        let headers = response.headers().iter();
        let headers =
            headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
        let (status, headers) = (response.status().as_u16(), headers.collect());
        Self { status, headers, body: response.text().await.unwrap() }
    }

    /// The status and the message of an error, which never has a payment receipt.
    pub fn error(&self) -> (u16, String) {
        assert!(!self.headers.contains_key("payment-receipt"), "{self:?}");
        let body: Value = serde_json::from_str(&self.body).unwrap();
        (self.status, body["error"]["message"].as_str().unwrap().into())
    }

    /// Asserts that it is one of MPP's problems, with a challenge if it is a 402, and returns it.
    pub fn assert_problem(&self, status: u16, kind: &str) -> Value {
        let problem: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(
            problem["type"],
            format!("https://paymentauth.org/problems/{kind}"),
            "{problem}"
        );
        assert_eq!((self.error().0, &problem["status"]), (status, &json!(status)));
        assert_eq!(self.headers.contains_key("www-authenticate"), status == 402);
        problem
    }

    pub fn payment_receipt(&self) -> mpp::Receipt {
        assert_eq!(self.status, 200, "{self:?}");
        assert_eq!(self.headers["cache-control"], "private");
        mpp::Receipt::from_header(&self.headers["payment-receipt"]).unwrap()
    }
}

/// Waits until `condition` holds.
pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let held = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), held).await.expect("the condition never held");
}

async fn funded(market: &Market) -> (Signer, Escrow) {
    let (anvil, contract) = (market.anvil().unwrap(), market.escrow().domain().contract);
    let payer = Signer::generate();
    let funder = Escrow::connect(anvil.rpc.clone(), contract, &anvil.funder).await.unwrap();
    funder.transfer(payer.address(), 100_000_000).await.unwrap();
    let escrow = Escrow::connect(anvil.rpc.clone(), contract, &payer).await.unwrap();
    (payer, escrow)
}
