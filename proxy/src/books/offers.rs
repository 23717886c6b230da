//! Terms that the seller has signed and no buyer has registered.

use earnest_books::{Error, Json, query};
use earnest_signed::{B256, Terms};
use serde::Deserialize;

use super::Books;

#[derive(Deserialize)]
struct OfferRow {
    id: B256,
    terms: Json<Terms>,
}

impl Books {
    pub(crate) async fn add_offer(&self, id: B256, terms: &Terms) -> Result<(), Error> {
        let insert = query(
            "INSERT INTO offers (id, terms, open_by) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(id).json(terms).bind(terms.openBy);
        self.db.execute(insert).await.map(drop)
    }

    /// A page of those that could no longer be opened at `time`, from the id `after` on.
    pub(crate) async fn lapsed_offers(
        &self,
        time: u64,
        after: B256,
    ) -> Result<Vec<(B256, Terms)>, Error> {
        let select = query(
            "SELECT id, terms FROM offers WHERE open_by < $1 AND id > $2 ORDER BY id LIMIT 256",
        );
        let rows = self.db.fetch_all(select.bind(time).bind(after)).await?;
        Ok(rows.into_iter().map(|OfferRow { id, terms }| (id, terms.0)).collect())
    }

    pub(crate) async fn remove_offer(&self, id: B256) -> Result<(), Error> {
        self.db.execute(query("DELETE FROM offers WHERE id = $1").bind(id)).await.map(drop)
    }
}
