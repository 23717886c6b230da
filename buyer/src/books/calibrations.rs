//! Calibrations in the books.

use earnest_books::{Error, Json, query};
use earnest_evidence::calibrate::Profile;
use earnest_signed::B256;
use serde::{Deserialize, Serialize};

use super::Books;

/// What a calibration found. It is kept, since finding it again would cost as much.
#[derive(Serialize, Deserialize)]
pub(crate) enum Measured {
    Gap(Profile),
    NoGap(String),
}

impl Books {
    pub(crate) async fn measured(&self, questions: B256) -> Result<Option<Measured>, Error> {
        let select =
            query("SELECT measured FROM calibrations WHERE questions = $1").bind(questions);
        Ok(self.db.fetch_optional(select).await?.map(|Json(measured)| measured))
    }

    pub(crate) async fn set_measured(
        &self,
        questions: B256,
        measured: &Measured,
    ) -> Result<(), Error> {
        let insert =
            query("INSERT OR REPLACE INTO calibrations VALUES ($1, $2, $3)").bind(questions);
        let insert = insert.json(measured).bind(matches!(measured, Measured::Gap(_)));
        self.db.execute(insert).await.map(drop)
    }

    /// Forgets each calibration that found no gap.
    pub(crate) async fn forget_failed_calibrations(&self) -> Result<(), Error> {
        self.db.execute(query("DELETE FROM calibrations WHERE found_gap = 0")).await.map(drop)
    }
}
