//! Committing and migrating, the same way on either database.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Connection, Error, query};

pub(crate) type Job = Box<dyn FnOnce(&mut dyn Connection) -> Result<(), Error> + Send>;

/// Runs all of `jobs` or none.
pub(crate) fn commit(
    db: &mut dyn Connection,
    jobs: impl IntoIterator<Item = Job>,
) -> Result<(), Error> {
    let committed = query("BEGIN")
        .execute(db)
        .and_then(|_| jobs.into_iter().try_for_each(|job| contained(job, db)))
        .and_then(|()| query("COMMIT").execute(db));
    if committed.is_err() {
        // This fails if SQLite has already rolled back, as it does when the disk is full.
        let _ = query("ROLLBACK").execute(db);
    }
    committed.map(drop)
}

/// A panic would otherwise end the writer, or leave half a transaction for the next job to commit.
fn contained(job: Job, db: &mut dyn Connection) -> Result<(), Error> {
    catch_unwind(AssertUnwindSafe(|| job(db))).unwrap_or_else(|_| Err(Error::new("a job panicked")))
}

pub(crate) fn migrate(db: &mut dyn Connection, migrations: &[&str]) -> Result<(), Error> {
    db.define("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)")?;
    let applied: u64 = query("SELECT COUNT(*) FROM migrations").fetch_one(db)?;
    let missing = migrations.get(applied as usize..);
    let missing = missing.ok_or_else(|| Error::new("a later release of Earnest wrote them"))?;
    for (version, sql) in (applied + 1..).zip(missing) {
        db.define(sql)?;
        query("INSERT INTO migrations VALUES ($1)").bind(version).execute(db)?;
    }
    Ok(())
}
