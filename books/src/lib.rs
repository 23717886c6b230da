//! Durable books, in SQLite or PostgreSQL, under one set of queries.
//!
//! A [`Books::write`] returns only once it is on disk. On SQLite, writes that wait together share a
//! transaction, and so share its sync.

pub mod blobs;
mod postgres;
pub mod purchases;
mod query;
mod row;
mod sqlite;
#[cfg(test)]
mod tests;
mod transaction;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use self::{postgres::Postgres, sqlite::Sqlite, transaction::Job};
pub use self::{
    query::{Connection, Query, Value, query},
    row::{Json, Row},
};

/// An open database. Cheap to clone.
#[derive(Clone)]
pub struct Books(Store);

#[derive(Clone)]
enum Store {
    Sqlite(Arc<Sqlite>),
    Postgres(Postgres),
}

/// The books could not be opened, read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the books failed: {0}")]
pub struct Error(String);

impl Error {
    /// A failure with this cause, such as a row that does not parse.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}

impl Books {
    /// Opens a `postgres://` URL or a SQLite file's path, and applies the `migrations` that it lacks.
    ///
    /// Migrations are written for SQLite, and never change once released.
    pub async fn open(location: &str, migrations: &'static [&str]) -> Result<Self, Error> {
        let books = Self(match postgres::is_url(location) {
            true => Store::Postgres(Postgres::open(location).await?),
            false => Store::Sqlite(Sqlite::open(location)?.into()),
        });
        books.write(|db| transaction::migrate(db, migrations)).await?;
        Ok(books)
    }

    /// Opens existing books, which another process may hold, for reading only.
    pub async fn view(location: &str) -> Result<Self, Error> {
        Ok(Self(match postgres::is_url(location) {
            true => Store::Postgres(Postgres::view(location).await?),
            false => Store::Sqlite(Sqlite::view(location)?.into()),
        }))
    }

    /// Whether no other process can be writing to these books.
    pub fn is_exclusive(&self) -> bool {
        matches!(&self.0, Store::Sqlite(sqlite) if sqlite.is_writable())
    }

    /// Runs `job` in a transaction and waits until that is durable. It runs even if the caller gives up.
    ///
    /// An error undoes the job, and fails any others that shared its transaction. So a job that
    /// refuses its input returns that as a value, before it writes.
    pub async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (give, value) = oneshot::channel();
        let job: Job = Box::new(|db| job(db).map(|value| drop(give.send(value))));
        match &self.0 {
            Store::Sqlite(sqlite) => sqlite.write(job).await?,
            Store::Postgres(postgres) => postgres.run(|db| transaction::commit(db, [job])).await?,
        }
        value.await.map_err(Error::new)
    }

    /// Runs `job`, which sees every write that has returned.
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        match &self.0 {
            Store::Sqlite(sqlite) => sqlite.clone().read(job).await,
            Store::Postgres(postgres) => postgres.run(job).await,
        }
    }

    /// Runs one statement as a [`write`](Self::write), and returns how many rows it changed.
    pub async fn execute(&self, query: Query) -> Result<u64, Error> {
        self.write(|db| query.execute(db)).await
    }

    /// Reads a query's rows.
    pub async fn fetch_all<T: DeserializeOwned + Send + 'static>(
        &self,
        query: Query,
    ) -> Result<Vec<T>, Error> {
        self.read(|db| query.fetch_all(db)).await
    }

    /// Reads a query's row, if it has one.
    pub async fn fetch_optional<T: DeserializeOwned + Send + 'static>(
        &self,
        query: Query,
    ) -> Result<Option<T>, Error> {
        self.read(|db| query.fetch_optional(db)).await
    }

    /// Reads a query's row, which must be there.
    pub async fn fetch_one<T: DeserializeOwned + Send + 'static>(
        &self,
        query: Query,
    ) -> Result<T, Error> {
        self.read(|db| query.fetch_one(db)).await
    }

    /// Whether a query has any row.
    pub async fn exists(&self, query: Query) -> Result<bool, Error> {
        self.read(|db| query.exists(db)).await
    }
}
