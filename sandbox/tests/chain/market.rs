//! An escrow with a funded buyer, a bonded seller and a notary.

use std::time::Duration;

use earnest_escrow::{Error, Escrow, Params, Phase};
use earnest_sandbox::chain::provision;
use earnest_signed::{
    Audit, B256, Close, Offer, Order, Receipt, Release, Ruling, Signed, Signer, Terms,
};

use crate::node::Node;

pub const FUNDS: u64 = 1_000_000_000;
pub const BOND: u64 = 100_000_000;
pub const DEPOSIT: u64 = 10_000_000;
pub const TRANCHE: u64 = 2_000_000;
pub const PENALTY: u64 = 48_000_000;
pub const PREMIUM: u64 = 500_000;

pub const PARAMS: Params = Params {
    beacon: B256::repeat_byte(0xbe),
    beacon_genesis: 1,
    beacon_period: 1,
    beacon_margin: 1,
    dispute_window: 1,
    unbond_delay: 2,
};

pub struct Party {
    pub key: Signer,
    pub escrow: Escrow,
}

pub struct Market {
    pub node: Node,
    pub buyer: Party,
    pub seller: Party,
    pub notary: Signer,
}

impl Market {
    pub async fn new(node: Node) -> Self {
        let keys = [Signer::generate(), Signer::generate()];
        let funds = keys.each_ref().map(|key| (key.address(), FUNDS));
        let deployed =
            provision(node.rpc.clone(), &node.deployer, node.token, PARAMS, &funds).await.unwrap();
        let join = async |key| Party {
            escrow: Escrow::connect(node.rpc.clone(), deployed.domain().contract, &key)
                .await
                .unwrap(),
            key,
        };
        let [buyer, seller] = keys;
        let (buyer, seller) = (join(buyer).await, join(seller).await);
        seller.escrow.bond(BOND).await.unwrap();
        Self { node, buyer, seller, notary: Signer::generate() }
    }

    pub async fn draft(&self) -> Terms {
        let later = self.buyer.escrow.now().await.unwrap() + 600;
        Terms {
            buyer: self.buyer.key.address(),
            seller: self.seller.key.address(),
            notaries: vec![self.notary.address()],
            manifest: B256::repeat_byte(1),
            model: "model-2026-01-01".into(),
            deposit: DEPOSIT,
            premium: PREMIUM,
            penalty: PENALTY,
            trancheCap: TRANCHE,
            openBy: later,
            expiry: later,
            audit: Audit {
                poolRoot: B256::repeat_byte(2),
                poolSize: 500,
                p0: 900_000,
                p1: 400_000,
                invAlpha: 100,
                invBeta: 100,
                beacon: PARAMS.beacon,
                round: later,
            },
            salt: rand::random::<[u8; 32]>().into(),
        }
    }

    pub async fn open(&self, terms: &Terms) -> Result<(), Error> {
        let signed = self.seller.key.sign(&self.seller.escrow.domain(), terms.clone());
        self.buyer.escrow.open(terms, signed.signature).await
    }

    pub async fn opened(&self) -> Terms {
        let terms = self.draft().await;
        self.open(&terms).await.unwrap();
        terms
    }

    pub fn id(&self, terms: &Terms) -> B256 {
        self.buyer.escrow.domain().digest(terms)
    }

    pub fn release(&self, terms: &Terms, total: u64) -> Signed<Release> {
        self.buyer.key.sign(&self.buyer.escrow.domain(), Release { deal: self.id(terms), total })
    }

    pub fn acknowledgement(&self, terms: &Terms, total: u64) -> Signed<Order> {
        let order = Order {
            deal: self.id(terms),
            buyer: terms.buyer,
            settledTotal: total,
            ..Order::default()
        };
        self.buyer.key.sign(&self.buyer.escrow.domain(), order)
    }

    pub fn ruling(&self, terms: &Terms, verdict: u8, amount: u64) -> Signed<Ruling> {
        let ruling = Ruling { deal: self.id(terms), verdict, subject: B256::ZERO, amount };
        self.notary.sign(&self.buyer.escrow.domain(), ruling)
    }

    pub async fn close(&self, terms: &Terms, total: u64) -> Result<(), Error> {
        let [buyer, seller] = [&self.buyer, &self.seller].map(|party| {
            party.key.sign(&party.escrow.domain(), Close { deal: self.id(terms), total }).signature
        });
        self.seller.escrow.close(terms, total, buyer, seller).await
    }

    /// The buyer claims for a bad receipt on a stock rail. Returns the receipt's digest.
    pub async fn claim(&self, max_price: u64) -> Result<B256, Error> {
        let (domain, seller) = (self.buyer.escrow.domain(), &self.seller.key);
        let offer = Offer {
            seller: seller.address(),
            notaries: vec![self.notary.address()],
            document: B256::ZERO,
        };
        let offer = seller.sign(&domain, offer);
        let (buyer, manifest) = (self.buyer.key.address(), offer.digest(&domain));
        let order = Order { buyer, manifest, maxPrice: max_price, ..Order::default() };
        let receipt = seller.sign(
            &domain,
            Receipt { order: domain.digest(&order), price: 1, ..Receipt::default() },
        );
        let subject = receipt.digest(&domain);
        let ruling =
            self.notary.sign(&domain, Ruling { deal: B256::ZERO, verdict: 2, subject, amount: 1 });
        self.buyer.escrow.claim(&offer, &order, &receipt, &ruling).await.map(|()| subject)
    }

    /// Waits without sending anything.
    pub async fn wait_until(&self, time: u64) {
        let reached = async {
            while self.buyer.escrow.now().await.unwrap() < time {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), reached)
            .await
            .expect("the chain's time stands still");
    }

    pub async fn settle_after_window(&self, terms: &Terms, by: &Party) {
        let deal = by.escrow.deal(self.id(terms)).await.unwrap();
        assert_eq!(deal.phase, Phase::Closing);
        self.wait_until(deal.window_ends).await;
        by.escrow.settle(terms).await.unwrap();
    }
}
