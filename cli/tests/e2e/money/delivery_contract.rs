//! Someone else's contract, gated by the Solidity library, with real receipts and a real notary.

use alloy::{
    primitives::U256,
    sol_types::{SolConstructor, SolError, SolValue},
};
use earnest_escrow::{Error, Revert, Wallet};
use earnest_evidence::dispute::{Claim, RulingKind};
use earnest_harness::{Purchase, verify};
use earnest_sandbox::Role;
use earnest_signed::{Address, B256, Order, Ruling, Signed, Signer};

use super::rig::{Hand, ask, until};
use crate::support::Market;

alloy::sol!(PayOnDelivery, "../escrow/artifacts/PayOnDelivery.json");
alloy::sol!(function approve(address spender, uint256 amount););

const REWARD: u64 = 5_000_000;

/// The contract, called by a stranger who is neither buyer nor seller.
struct Jobs {
    address: Address,
    stranger: Wallet,
}

fn order_of(order: &Order) -> PayOnDelivery::Order {
    SolValue::abi_decode(&order.abi_encode()).unwrap()
}

impl Jobs {
    async fn release(
        &self,
        Purchase { order, receipt, .. }: &Purchase,
        ruling: &Signed<Ruling>,
    ) -> Result<(), Error> {
        let ruled = PayOnDelivery::RuledReceipt {
            order: order_of(&order.message),
            receipt: SolValue::abi_decode(&receipt.message.abi_encode()).unwrap(),
            sellerSignature: receipt.signature.into(),
            ruling: SolValue::abi_decode(&ruling.message.abi_encode()).unwrap(),
            notarySignature: ruling.signature.into(),
        };
        let call = PayOnDelivery::releaseCall { ruled, buyerSignature: order.signature.into() };
        self.stranger.send(self.address, call).await
    }

    async fn refund(&self, order: B256) -> Result<(), Error> {
        self.stranger.send(self.address, PayOnDelivery::refundCall { orderId: order }).await
    }
}

fn reverted<E: SolError>() -> Result<(), Error> {
    Err(Revert::Other(E::SELECTOR.into()).into())
}

#[tokio::test]
async fn only_a_receipt_that_the_notary_rules_valid_releases_its_one_escrow() {
    let market = Market::start("--no-audit --dispute-window 8").await;
    let (hand, seller) = (Hand::new(&market).await, market.key_of(Role::Proxy));
    let (domain, token) = (&hand.trust.domain, hand.escrow.token());
    let deal = hand.open(hand.terms()).await;
    let (honest, other) = (deal.buy(1, 0, "Hello").await, deal.buy(2, 0, "Goodbye").await);
    let unserved = deal.order(3, &ask("Never sent"), |_| {});

    let wallet = async |key: &Signer| {
        Wallet::connect(market.endpoints().rpc.parse().unwrap(), key).await.unwrap()
    };
    let (buyer, stranger) = (wallet(&hand.signer).await, wallet(&Signer::generate()).await);
    let arguments =
        PayOnDelivery::constructorCall { dollar: token, earnestEscrow: domain.contract };
    let code = [&PayOnDelivery::BYTECODE[..], &arguments.abi_encode()].concat();
    let jobs = Jobs { address: stranger.deploy(code.into()).await.unwrap(), stranger };
    buyer
        .send(token, approveCall { spender: jobs.address, amount: U256::from(3 * REWARD) })
        .await
        .unwrap();
    let now = buyer.now().await.unwrap();
    for (order, expiry) in
        [(&honest.order, now + 3600), (&other.order, now + 3600), (&unserved, now + 1)]
    {
        let (order, notary) = (order_of(&order.message), deal.terms().notaries[0]);
        let lock = PayOnDelivery::lockCall {
            order,
            seller: seller.address(),
            notary,
            reward: REWARD,
            expiry,
        };
        buyer.send(jobs.address, lock).await.unwrap();
    }
    let ruling = async |purchase: &Purchase| {
        deal.ruling(Claim::Receipt(purchase.clone().into())).await.unwrap()
    };
    let valid = ruling(&honest).await;

    // The seller signs each of these. Rust rejects it, and so does the contract under any ruling.
    type Forgery<'a> = (&'a str, &'a dyn Fn(&mut Purchase));
    let forgeries: [Forgery; 3] = [
        ("price", &|forged| forged.receipt.message.price -= 1),
        ("output", &|forged| forged.receipt.message.output = B256::repeat_byte(1)),
        ("request", &|forged| {
            (forged.legs, forged.receipt.message.root) =
                (other.legs.clone(), other.receipt.message.root);
        }),
    ];
    for (check, forge) in forgeries {
        let mut forged = honest.clone();
        forge(&mut forged);
        assert_eq!(jobs.release(&forged, &valid).await, Err(Revert::BadSignature.into()));
        forged.receipt = seller.sign(domain, forged.receipt.message);
        assert_eq!(verify(&hand.manifest, &forged).unwrap_err().check.name(), check);
        let bad = ruling(&forged).await;
        let own = seller.sign(
            domain,
            Ruling { verdict: RulingKind::ValidReceipt as u8, ..bad.message.clone() },
        );
        assert_eq!(jobs.release(&forged, &bad).await, Err(Revert::WrongVerdict.into()));
        assert_eq!(jobs.release(&forged, &valid).await, Err(Revert::RulingMismatch.into()));
        assert_eq!(jobs.release(&forged, &own).await, Err(Revert::UnknownNotary.into()));
    }
    let edits: [&dyn Fn(&mut Order); 3] = [
        &|order| order.request = other.call.digest(),
        &|order| order.deal = B256::repeat_byte(1),
        &|order| order.nonce = B256::repeat_byte(1),
    ];
    for edit in edits {
        let mut changed = honest.clone();
        edit(&mut changed.order.message);
        changed.order = hand.signer.sign(domain, changed.order.message);
        assert_eq!(
            verify(&hand.manifest, &changed).unwrap_err().blame(),
            earnest_harness::Blame::Presenter
        );
        assert_eq!(jobs.release(&changed, &valid).await, Err(Revert::ReceiptMismatch.into()));
    }

    jobs.release(&honest, &valid).await.unwrap();
    assert_eq!(jobs.release(&honest, &valid).await, reverted::<PayOnDelivery::NoOpenJob>());
    assert_eq!(jobs.release(&other, &valid).await, Err(Revert::RulingMismatch.into()));
    assert_eq!(
        jobs.refund(other.order.digest(domain)).await,
        reverted::<PayOnDelivery::NotExpired>()
    );
    until("the unserved job is refunded", async || jobs.refund(unserved.digest(domain)).await.ok())
        .await;
    let balances = market.balances().await.unwrap();
    assert_eq!(balances.seller, market.opening.seller + REWARD);
    assert_eq!(balances.buyer, market.opening.buyer - deal.terms().deposit - 2 * REWARD);
}
