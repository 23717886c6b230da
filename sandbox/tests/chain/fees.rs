//! Which token pays Tempo's fees.

use alloy::primitives::{U256, address};
use earnest_escrow::{Escrow, Wallet};
use earnest_sandbox::chain::PATH_USD;
use earnest_signed::{Address, Signer};

use crate::{market::*, node::Node};

const ALPHA_USD: Address = address!("0x20c0000000000000000000000000000000000001");

alloy::sol! {
    function balanceOf(address account) returns (uint256);
    function transfer(address to, uint256 amount) returns (bool);
}

async fn market_in_alpha_usd() -> Market {
    let mut node = Node::tempo().await;
    node.token = Some(ALPHA_USD);
    Market::new(node).await
}

async fn path_usd(escrow: &Escrow) -> u64 {
    let account = escrow.account();
    escrow.wallet().read(PATH_USD, balanceOfCall { account }).await.unwrap().to()
}

#[tokio::test]
async fn wallets_with_no_path_usd_deploy_bond_open_close_and_withdraw() {
    let market = market_in_alpha_usd().await;
    let (buyer, seller) = (&market.buyer.escrow, &market.seller.escrow);
    assert_eq!((path_usd(buyer).await, path_usd(seller).await), (0, 0));
    assert_eq!(buyer.wallet().can_pay_a_fee().await, Ok(true));

    let terms = market.opened().await;
    market.close(&terms, 1).await.unwrap();
    buyer.withdraw().await.unwrap();
    seller.withdraw().await.unwrap();
    let fees = FUNDS - PREMIUM - 1 - buyer.token_balance(buyer.account()).await.unwrap();
    assert!((1..market.node.fees).contains(&fees), "{fees}");

    let deployer = Wallet::connect(market.node.rpc.clone(), &market.buyer.key).await.unwrap();
    let deployed = Escrow::deploy(deployer, ALPHA_USD, PARAMS).await.unwrap();
    assert_eq!(deployed.credit(buyer.account()).await, Ok(0));
}

#[tokio::test]
async fn a_wallet_with_too_little_of_the_token_pays_in_path_usd() {
    let market = market_in_alpha_usd().await;
    let (rpc, key) = (market.node.rpc.clone(), Signer::generate());
    let contract = market.buyer.escrow.domain().contract;
    let poor = Escrow::connect(rpc.clone(), contract, &key).await.unwrap();
    market.buyer.escrow.transfer(key.address(), 1).await.unwrap();
    assert_eq!(poor.wallet().can_pay_a_fee().await, Ok(false));

    let faucet = Wallet::connect(rpc, &market.node.deployer).await.unwrap();
    let gift = transferCall { to: key.address(), amount: U256::from(FUNDS) };
    faucet.send(PATH_USD, gift).await.unwrap();
    poor.bond(1).await.unwrap();
    assert!(path_usd(&poor).await < FUNDS);
}
