//! Deals in the books.

use bytes::Bytes;
use earnest_books::{
    Connection, Error, Json, Query,
    blobs::{self, Key, Kind},
    query,
};
use earnest_evidence::{
    beacon::{Chain, Pulse},
    dispute::{Bundle, Dossier, SignedTerms},
    pool::Pool,
};
use earnest_harness::{Manifest, SignedManifest};
use earnest_signed::{Address, B256, Domain, Terms};
use serde::Deserialize;

use super::Books;
use crate::{
    audit::{Auditor, Shape},
    error::Stop,
    life::{Account, Entry, Stage},
};

/// A statement with an [`Account`]'s columns between its two parts.
macro_rules! with_account {
    ($before:literal, $after:literal) => {
        query(concat!(
            $before,
            " stage, faulted, deposit, premium, max_price, billed, overhead, released, slashed, requests, challenges ",
            $after
        ))
    };
}

/// What never changes about a deal.
pub(crate) struct Agreed {
    pub(crate) id: B256,
    /// Which requests it serves.
    pub(crate) lane: String,
    pub(crate) signed: SignedTerms,
    pub(crate) manifest: Manifest,
}

/// A deal as it is stored.
pub(crate) struct StoredDeal {
    pub(crate) agreed: Agreed,
    pub(crate) account: Account,
    /// Its items, unless it has none or they have been deleted.
    pub(crate) pool: Option<Pool>,
    pub(crate) shape: Option<Shape>,
    pub(crate) pulse: Option<Pulse>,
}

/// Something to write about a deal.
#[derive(Clone)]
pub(crate) enum Change {
    Entry(Entry),
    /// The buyer stops buying from its seller. Only the first reason is kept.
    Stop(Stop),
    /// The JSON of a bundle that proves a fault. Only the first is kept.
    Proof(Bytes),
}

#[derive(Deserialize)]
struct DealRow {
    lane: String,
    signed: Json<SignedTerms>,
    manifest: Json<SignedManifest>,
    shape: Json<Option<B256>>,
    pulse: Json<Option<Pulse>>,
}

impl Agreed {
    pub(crate) fn terms(&self) -> &Terms {
        &self.signed.terms
    }

    /// All but the purchases that a bundle about the deal's challenges is made from.
    pub(crate) fn dossier<'a>(
        &'a self,
        chain: &'a Chain,
        pulse: &'a Pulse,
        pool: &'a Pool,
    ) -> Dossier<'a> {
        Dossier { manifest: &self.manifest, terms: &self.signed, chain, pulse, pool }
    }
}

impl Change {
    pub(crate) fn proof(bundle: &Bundle) -> Self {
        Self::Proof(serde_json::to_vec(bundle).expect("a bundle has only string keys").into())
    }

    fn make(self, db: &mut dyn Connection, id: B256, seller: Address) -> Result<(), Error> {
        match self {
            Self::Entry(entry) => {
                if post(db, id, entry)?.is_settled() {
                    let give_up = "UPDATE orders SET state = 'unanswered' WHERE deal = $1 AND state = 'pending'";
                    query(give_up).bind(id).execute(db)?;
                }
            }
            Self::Stop(stop) => {
                let insert = query("INSERT INTO stops VALUES ($1, $2) ON CONFLICT DO NOTHING");
                insert.bind(seller).json(&stop).execute(db)?;
            }
            Self::Proof(bundle) => {
                if !key(id, Kind::Dispute).exists(db)? {
                    key(id, Kind::Dispute).put(db, &[bundle])?;
                }
            }
        }
        Ok(())
    }
}

impl StoredDeal {
    /// Its dossier, once the beacon has ordered its pool.
    pub(crate) fn dossier<'a>(&'a self, chain: &'a Chain) -> Option<Dossier<'a>> {
        Some(self.agreed.dossier(chain, self.pulse.as_ref()?, self.pool.as_ref()?))
    }
}

impl Books {
    /// `items` is the JSON of the pool's items, or empty.
    pub(crate) async fn add_deal(
        &self,
        deal: &Agreed,
        account: &Account,
        auditor: &Auditor,
        items: Vec<u8>,
    ) -> Result<(), Error> {
        let insert = with_account!(
            "INSERT INTO deals (id,",
            ", lane, signed, manifest, shape)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)"
        );
        let insert = bind_account(insert.bind(deal.id), account)
            .bind(&*deal.lane)
            .json(&deal.signed)
            .json(deal.manifest.signed())
            .json(&auditor.shape().map(B256::new));
        let key = key(deal.id, Kind::Pool);
        self.db.write(move |db| insert.execute(db).and_then(|_| key.put(db, &[items.into()]))).await
    }

    pub(crate) async fn deal(
        &self,
        id: B256,
        domain: &Domain,
    ) -> Result<Option<StoredDeal>, Error> {
        let select = query("SELECT * FROM deals WHERE id = $1").bind(id);
        let Some((row, account)) = self.db.fetch_optional::<(DealRow, _)>(select).await? else {
            return Ok(None);
        };
        let damaged = |cause: &dyn std::fmt::Display| Error::new(format!("deal {id}: {cause}"));
        let manifest = Manifest::open(row.manifest.0, domain).map_err(|error| damaged(&error))?;
        let items = self.blob(key(id, Kind::Pool)).await?;
        let items = (!items.is_empty()).then(|| serde_json::from_slice(&items)).transpose()?;
        Ok(Some(StoredDeal {
            agreed: Agreed { id, lane: row.lane, signed: row.signed.0, manifest },
            account,
            pool: items.map(Pool::new).transpose().map_err(|error| damaged(&error))?,
            shape: row.shape.0.map(|shape| shape.0),
            pulse: row.pulse.0,
        }))
    }

    /// The deals that are not settled, oldest first.
    pub(crate) async fn unsettled(&self) -> Result<Vec<B256>, Error> {
        let select = query("SELECT id FROM deals WHERE stage <> $1 ORDER BY rowid");
        self.db.fetch_all(select.bind(Stage::Settled as u64)).await
    }

    /// The account of every deal there has been.
    pub(crate) async fn accounts(&self) -> Result<Vec<Account>, Error> {
        self.db.fetch_all(with_account!("SELECT", "FROM deals")).await
    }

    /// Up to `count` deals, newest first.
    pub(crate) async fn latest_deals(
        &self,
        count: u64,
    ) -> Result<Vec<(B256, SignedTerms, Account)>, Error> {
        #[derive(Deserialize)]
        struct Head {
            id: B256,
            signed: Json<SignedTerms>,
        }

        let select = with_account!("SELECT id, signed,", "FROM deals ORDER BY rowid DESC LIMIT $1");
        let rows: Vec<(Head, _)> = self.db.fetch_all(select.bind(count)).await?;
        Ok(rows.into_iter().map(|(head, account)| (head.id, head.signed.0, account)).collect())
    }

    /// Makes all of `changes` to a deal, or none.
    pub(crate) async fn change(&self, deal: &Agreed, changes: Vec<Change>) -> Result<(), Error> {
        let (id, seller) = (deal.id, deal.terms().seller);
        self.db
            .write(move |db| changes.into_iter().try_for_each(|change| change.make(db, id, seller)))
            .await
    }

    pub(crate) async fn set_pulse(&self, id: B256, pulse: &Pulse) -> Result<(), Error> {
        let update = query("UPDATE deals SET pulse = $2 WHERE id = $1").bind(id);
        self.db.execute(update.json(pulse)).await.map(drop)
    }

    pub(crate) async fn dispute(&self, id: B256) -> Result<Option<Bundle>, Error> {
        let bundle = self.blob(key(id, Kind::Dispute)).await?;
        Ok((!bundle.is_empty()).then(|| serde_json::from_slice(&bundle)).transpose()?)
    }

    pub(crate) async fn delete_settled_blobs(&self) -> Result<(), Error> {
        let select = query(
            "SELECT id FROM deals WHERE stage = $1 AND EXISTS (SELECT 1 FROM blobs WHERE deal = id)",
        );
        for id in self.db.fetch_all(select.bind(Stage::Settled as u64)).await? {
            blobs::delete(&self.db, id).await?;
        }
        Ok(())
    }
}

/// The one way in which a deal's sums change in the books.
pub(super) fn post(db: &mut dyn Connection, id: B256, entry: Entry) -> Result<Account, Error> {
    let mut account: Account =
        with_account!("SELECT", "FROM deals WHERE id = $1").bind(id).fetch_one(db)?;
    account.post(entry);
    let update = with_account!(
        "UPDATE deals SET (",
        ") = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) WHERE id = $1"
    );
    bind_account(update.bind(id), &account).execute(db)?;
    Ok(account)
}

fn bind_account(query: Query, account: &Account) -> Query {
    let Account {
        stage,
        fault,
        deposit,
        premium,
        max_price,
        billed,
        overhead,
        released,
        slashed,
        requests,
        challenges,
    } = *account;
    let (stage, fault) = (stage as u64, fault as u64);
    let columns = [
        stage, fault, deposit, premium, max_price, billed, overhead, released, slashed, requests,
        challenges,
    ];
    columns.into_iter().fold(query, Query::bind)
}

fn key(deal: B256, kind: Kind) -> Key {
    Key { deal, kind, number: 0 }
}
