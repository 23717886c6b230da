//! Gas under Tempo's prices. Run with `--nocapture` for the table in docs/contracts.md.

use alloy::providers::{Provider, RootProvider};
use earnest_escrow::{Escrow, Wallet};
use earnest_sandbox::chain::PATH_USD;

use crate::{market::*, node::Node};

/// Reads from the chain's blocks what each step used.
struct Meter {
    node: RootProvider,
    block: u64,
}

impl Meter {
    async fn read(&mut self, step: &str) -> u64 {
        let head = self.node.get_block_number().await.unwrap();
        let mut gas = 0;
        for number in self.block + 1..=head {
            gas += self
                .node
                .get_block_by_number(number.into())
                .await
                .unwrap()
                .unwrap()
                .header
                .gas_used;
        }
        self.block = head;
        assert_ne!(gas, 0, "{step} was not measured");
        println!("{step:<40}{gas:>10}");
        gas
    }
}

#[tokio::test]
async fn a_deals_whole_life_costs_under_five_million_gas_on_tempo() {
    let market = Market::new(Node::tempo().await).await;
    let (buyer, seller) = (&market.buyer.escrow, &market.seller.escrow);
    let node = RootProvider::new_http(market.node.rpc.clone());
    let mut meter = Meter { block: node.get_block_number().await.unwrap(), node };

    // The longest life: a new account's first deal, through every step to a slash.
    let terms = market.opened().await;
    let mut life = meter.read("approve and open, from a new account").await;
    buyer.top_up(&terms, DEPOSIT).await.unwrap();
    life += meter.read("approve and topUp").await;
    seller.redeem(&terms, &market.release(&terms, 1)).await.unwrap();
    life += meter.read("redeem").await;
    seller.acknowledge(&terms, &market.acknowledgement(&terms, 2)).await.unwrap();
    life += meter.read("acknowledge").await;
    seller.submit_ruling(&terms, &market.ruling(&terms, 4, 3)).await.unwrap();
    life += meter.read("submitRuling, owed").await;
    buyer.submit_ruling(&terms, &market.ruling(&terms, 3, 0)).await.unwrap();
    life += meter.read("submitRuling, fault").await;
    market.settle_after_window(&terms, &market.buyer).await;
    life += meter.read("settle, with a slash").await;
    buyer.withdraw().await.unwrap();
    life += meter.read("withdraw, buyer").await;
    seller.withdraw().await.unwrap();
    life += meter.read("withdraw, seller").await;
    println!("{:<40}{life:>10}", "all of the above");
    assert!(life < 5_000_000, "{life}");

    let terms = market.opened().await;
    meter.read("approve and open").await;
    market.close(&terms, 1).await.unwrap();
    meter.read("close").await;
    buyer.withdraw().await.unwrap();
    let terms = market.opened().await;
    meter.read("(withdraw, approve and open)").await;
    buyer.request_close(&terms).await.unwrap();
    meter.read("requestClose").await;
    market.settle_after_window(&terms, &market.buyer).await;
    meter.read("settle").await;
    market.claim(1).await.unwrap();
    meter.read("claim, by a buyer with credit").await;
    seller.bond(1).await.unwrap();
    meter.read("approve and bond, adding to one").await;
    seller.request_unbond(1).await.unwrap();
    meter.read("requestUnbond").await;
    market.wait_until(seller.bond_of(seller.account()).await.unwrap().unbond_at).await;
    seller.unbond().await.unwrap();
    meter.read("unbond").await;
    let deployer = Wallet::connect(market.node.rpc.clone(), &market.node.deployer).await.unwrap();
    Escrow::deploy(deployer, PATH_USD, PARAMS).await.unwrap();
    meter.read("deploy").await;
}
