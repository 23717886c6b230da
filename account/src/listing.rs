//! A party's deals, as its books and the chain have them.

use earnest_escrow::DealState;
use earnest_signed::{Address, B256, Terms};
use serde::Serialize;

use crate::{BookedDeal, Error, Party};

/// A party's deals, and what they have credited it.
#[derive(Serialize)]
pub struct Listing {
    /// The deals.
    pub deals: Vec<ListedDeal>,
    /// What can be withdrawn.
    pub credit: u64,
}

/// A [`BookedDeal`] beside its state on chain.
#[derive(Serialize)]
pub struct ListedDeal {
    /// The digest of its terms.
    pub id: B256,
    buyer: Address,
    seller: Address,
    /// The model that it is for.
    pub model: String,
    expiry: u64,
    /// The prices of its orders.
    pub billed: u64,
    /// What the buyer has released of that.
    pub released: u64,
    /// Whether the buyer holds evidence against the seller.
    pub disputed: bool,
    /// What the contract has.
    pub chain: DealState,
}

impl Listing {
    /// The deals that the books have as unsettled, or else `all` of them.
    pub async fn read(party: &Party, all: bool) -> Result<Self, Error> {
        let mut deals = Vec::new();
        for BookedDeal { id, signed, billed, released, disputed, settled, .. } in
            party.deals().await?
        {
            if all || !settled {
                let Terms { buyer, seller, model, expiry, .. } = signed.terms;
                let chain = party.escrow.deal(id).await?;
                deals.push(ListedDeal {
                    id,
                    buyer,
                    seller,
                    model,
                    expiry,
                    billed,
                    released,
                    disputed,
                    chain,
                });
            }
        }
        Ok(Self { deals, credit: party.escrow.credit(party.escrow.account()).await? })
    }
}
