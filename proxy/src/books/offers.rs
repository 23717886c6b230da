//! Terms that the seller has signed and no buyer has registered.

use earnest_books::{Error, query};
use earnest_harness::{B256, signed::Terms};

use super::Books;

impl Books {
    pub(crate) async fn add_offer(&self, id: B256, terms: &Terms) -> Result<(), Error> {
        let insert = query(
            "INSERT INTO offers (id, terms, open_by) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(id).json(terms).bind(terms.openBy);
        self.db.execute(insert).await.map(drop)
    }

    /// Some of those that could no longer be opened at `time`.
    pub(crate) async fn lapsed_offers(&self, time: u64) -> Result<Vec<Terms>, Error> {
        let select =
            query("SELECT terms FROM offers WHERE open_by < $1 ORDER BY open_by DESC LIMIT 256");
        self.db.all(select.bind(time)).await?.iter().map(|row| row.json("terms")).collect()
    }

    pub(crate) async fn remove_offer(&self, id: B256) -> Result<(), Error> {
        self.db.execute(query("DELETE FROM offers WHERE id = $1").bind(id)).await.map(drop)
    }
}
