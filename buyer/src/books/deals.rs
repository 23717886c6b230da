//! Deals in the books.

use earnest_books::{
    Error, Row,
    blobs::{self, Key, Kind},
    query,
};
use earnest_escrow::{DealState, Phase};
use earnest_evidence::{
    beacon::Pulse,
    dispute::{Bundle, SignedTerms},
    item::Item,
};
use earnest_harness::SignedManifest;
use earnest_signed::B256;

use super::Books;
use crate::{
    DealStatus, Stage, Status,
    deal::{Deal, Ledger},
};

const STAGES: [Stage; 5] =
    [Stage::Opening, Stage::Screening, Stage::Active, Stage::Closing, Stage::Settled];

/// How many deals a status lists.
const LATEST_DEALS: u64 = 50;

/// A deal as it is stored.
pub(crate) struct Record {
    pub(crate) lane: String,
    pub(crate) signed: SignedTerms,
    pub(crate) manifest: SignedManifest,
    pub(crate) items: Option<Vec<Item>>,
    pub(crate) shape: Option<[u8; 32]>,
    pub(crate) pulse: Option<Pulse>,
    pub(crate) ledger: Ledger,
}

impl Books {
    /// `items` is the JSON of the pool's items, or empty.
    pub(crate) async fn add_deal(&self, deal: &Deal, items: Vec<u8>) -> Result<(), Error> {
        let insert = query(
            "INSERT INTO deals (id, lane, signed, manifest, shape, deposit, premium, max_price)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(deal.id)
        .bind(deal.lane.clone())
        .json(&deal.signed)
        .json(deal.manifest.signed())
        .json(&deal.shape.map(B256::new))
        .bind(deal.terms().deposit)
        .bind(deal.terms().premium)
        .bind(deal.ledger().max_price);
        let key = key(deal.id, Kind::Pool);
        self.db
            .write(move |db| {
                insert.execute(db)?;
                key.put(db, &[items.into()])
            })
            .await
    }

    pub(crate) async fn deal(&self, id: B256) -> Result<Option<Record>, Error> {
        let select = query("SELECT * FROM deals WHERE id = $1").bind(id);
        let Some(row) = self.db.optional(select).await? else { return Ok(None) };
        let (last_number, window) = self.window(id).await?;
        let mut ledger = Ledger::new(row.number("deposit")?, row.number("max_price")?);
        ledger.stage = stage(&row)?;
        (ledger.billed, ledger.released) = (row.number("billed")?, row.number("released")?);
        (ledger.requests, ledger.faulted) = (row.number("requests")?, row.number("faulted")? > 0);

        let items = self.blob(key(id, Kind::Pool)).await?;
        let items = (!items.is_empty()).then(|| serde_json::from_slice(&items)).transpose()?;
        Ok(Some(Record {
            lane: row.text("lane")?.unwrap_or_default().into(),
            signed: row.json("signed")?,
            manifest: row.json("manifest")?,
            shape: row.json::<Option<B256>>("shape")?.map(|shape| shape.0),
            pulse: row.json("pulse")?,
            ledger: ledger.restore(last_number, window),
            items,
        }))
    }

    /// The deals that are not settled, oldest first.
    pub(crate) async fn unsettled(&self) -> Result<Vec<B256>, Error> {
        let rows =
            self.db.all(query("SELECT id FROM deals WHERE stage < 4 ORDER BY rowid")).await?;
        rows.iter().map(|row| row.id("id")).collect()
    }

    pub(crate) async fn set_stage(&self, id: B256, stage: Stage) -> Result<(), Error> {
        self.update("UPDATE deals SET stage = MAX(stage, $2) WHERE id = $1", id, stage as u64).await
    }

    pub(crate) async fn set_deposit(&self, id: B256, deposit: u64) -> Result<(), Error> {
        self.update("UPDATE deals SET deposit = $2 WHERE id = $1", id, deposit).await
    }

    pub(crate) async fn release(&self, id: B256, total: u64) -> Result<(), Error> {
        self.update(
            "UPDATE deals SET released = MAX(released, $2) WHERE id = $1 AND stage < 4",
            id,
            total,
        )
        .await
    }

    pub(crate) async fn set_pulse(&self, id: B256, pulse: &Pulse) -> Result<(), Error> {
        let update = query("UPDATE deals SET pulse = $2 WHERE id = $1").bind(id);
        self.db.execute(update.json(pulse)).await.map(drop)
    }

    /// Marks a deal as disputed, and keeps the first bundle that proves it.
    pub(crate) async fn fault(&self, id: B256, bundle: Option<&Bundle>) -> Result<(), Error> {
        let bundle = bundle.map(serde_json::to_vec).transpose()?.unwrap_or_default();
        self.db
            .write(move |db| {
                query("UPDATE deals SET faulted = 1 WHERE id = $1").bind(id).execute(db)?;
                let key = key(id, Kind::Dispute);
                if key.exists(db)? { Ok(()) } else { key.put(db, &[bundle.into()]) }
            })
            .await
    }

    pub(crate) async fn dispute(&self, id: B256) -> Result<Option<Bundle>, Error> {
        let bundle = self.blob(key(id, Kind::Dispute)).await?;
        Ok((!bundle.is_empty()).then(|| serde_json::from_slice(&bundle)).transpose()?)
    }

    /// Ends a deal with what the chain paid. Returns what its receipts came to.
    pub(crate) async fn settled(&self, id: B256, chain: &DealState) -> Result<u64, Error> {
        let give_up =
            query("UPDATE orders SET state = 'unanswered' WHERE deal = $1 AND state = 'pending'");
        let give_up = give_up.bind(id);
        let update = query(
            "UPDATE deals SET stage = 4, released = $2, slashed = $3, premium = premium * $4 WHERE id = $1
             RETURNING billed",
        );
        let opened = chain.phase != Phase::Unopened;
        let update = update.bind(id).bind(chain.paid).bind(chain.slashed).bind(opened);
        self.db.write(|db| give_up.execute(db).and_then(|_| update.one(db)?.number("billed"))).await
    }

    pub(crate) async fn delete_settled_blobs(&self) -> Result<(), Error> {
        let select = query(
            "SELECT id FROM deals WHERE stage = 4 AND EXISTS (SELECT 1 FROM blobs WHERE deal = id)",
        );
        for row in self.db.all(select).await? {
            blobs::delete(&self.db, row.id("id")?).await?;
        }
        Ok(())
    }

    /// A status with only its counts and sums.
    pub(crate) async fn totals(&self) -> Result<Status, Error> {
        let select = query(
            "SELECT COALESCE(SUM(requests), 0) AS requests, COALESCE(SUM(challenges), 0) AS challenges,
                COALESCE(SUM(premium + MAX(billed, released)), 0) AS spent,
                COALESCE(SUM(billed - released) FILTER (WHERE stage < 4), 0) AS held,
                COALESCE(SUM(MAX(released - overhead, 0)), 0) AS released,
                COALESCE(SUM(MAX(billed - released, 0)) FILTER (WHERE stage = 4), 0) AS refunded,
                COALESCE(SUM(slashed), 0) AS slashed
             FROM deals",
        );
        let row = self.db.one(select).await?;
        Ok(Status {
            requests: row.number("requests")?,
            challenges: row.number("challenges")?,
            spent: row.number("spent")?,
            held: row.number("held")?,
            released: row.number("released")?,
            refunded: row.number("refunded")?,
            slashed: row.number("slashed")?,
            ..Status::default()
        })
    }

    pub(crate) async fn latest_deals(&self) -> Result<Vec<DealStatus>, Error> {
        let select = query(
            "SELECT id, signed, stage, faulted, deposit, premium, billed, released FROM deals
             ORDER BY rowid DESC LIMIT $1",
        );
        let rows = self.db.all(select.bind(LATEST_DEALS)).await?;
        let deals = rows.iter().map(|row| {
            let SignedTerms { terms, .. } = row.json("signed")?;
            Ok(DealStatus {
                id: row.id("id")?,
                model: terms.model,
                stage: stage(row)?,
                audited: terms.audit.poolSize > 0,
                disputed: row.number("faulted")? > 0,
                deposit: row.number("deposit")?,
                premium: row.number("premium")?,
                billed: row.number("billed")?,
                paid: row.number("released")?,
                evidence: None,
            })
        });
        deals.collect()
    }

    async fn update(&self, sql: &'static str, id: B256, value: u64) -> Result<(), Error> {
        self.db.execute(query(sql).bind(id).bind(value)).await.map(drop)
    }
}

fn key(deal: B256, kind: Kind) -> Key {
    Key { deal, kind, number: 0 }
}

fn stage(row: &Row) -> Result<Stage, Error> {
    STAGES
        .get(row.number("stage")? as usize)
        .copied()
        .ok_or_else(|| Error::new("a deal's stage is unknown"))
}
