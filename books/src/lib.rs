//! Durable books, in SQLite or PostgreSQL, under one set of queries.
//!
//! A [`Books::write`] returns only once it is on disk. On SQLite, writes that wait together share a
//! transaction, and so share its sync.

pub mod blobs;
mod open;
mod view;
mod writer;

use std::{fs::File, sync::Arc};

use futures_util::future::BoxFuture;
pub use sqlx::AnyConnection as Connection;
use sqlx::AnyPool;
use tokio::sync::oneshot;

use self::writer::Writer;

/// An open database. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Books {
    pool: AnyPool,
    writer: Writer,
    /// Held while a SQLite file is open, to keep other processes out.
    lock: Option<Arc<File>>,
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

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::new(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}

impl Books {
    /// Connections for reading, which see every write that has returned.
    pub fn reader(&self) -> &AnyPool {
        &self.pool
    }

    /// Whether no other process can have these books open.
    pub fn is_exclusive(&self) -> bool {
        self.lock.is_some()
    }

    /// Runs `job` in a transaction and waits until that is durable. It runs even if the caller gives up.
    ///
    /// An error undoes the job, and fails any others that shared its transaction. So a job that
    /// refuses its input returns that as a value, before it writes.
    pub async fn write<T, F>(&self, job: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<T, Error>> + Send + 'static,
    {
        let (give, value) = oneshot::channel();
        let committed = self.writer.submit(Box::new(move |connection| {
            Box::pin(async move {
                let _ = give.send(job(connection).await?);
                Ok(())
            })
        }));
        committed.await.map_err(Error::new)??;
        value.await.map_err(Error::new)
    }

    /// Runs one statement as a [`write`](Self::write), and returns how many rows it changed.
    pub async fn execute(&self, query: Query) -> Result<u64, Error> {
        self.write(|db| Box::pin(async move { Ok(query.execute(db).await?.rows_affected()) })).await
    }
}

/// A statement with its arguments.
pub type Query = sqlx::query::Query<'static, sqlx::Any, sqlx::any::AnyArguments>;

/// An amount, count or time as SQL holds it. Nothing that Earnest accepts is beyond that range.
pub fn int(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// Reading the column types that Earnest uses.
pub trait Columns {
    /// An amount, count or time.
    fn number(&self, column: &str) -> Result<u64, Error>;
    /// A digest.
    fn id(&self, column: &str) -> Result<[u8; 32], Error>;
    /// A value stored as JSON, where SQL's NULL reads as JSON's.
    fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T, Error>;
}

impl Columns for sqlx::any::AnyRow {
    fn number(&self, column: &str) -> Result<u64, Error> {
        sqlx::Row::try_get::<i64, _>(self, column)?.try_into().map_err(Error::new)
    }

    fn id(&self, column: &str) -> Result<[u8; 32], Error> {
        sqlx::Row::try_get::<&[u8], _>(self, column)?.try_into().map_err(Error::new)
    }

    fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T, Error> {
        let text: Option<&str> = sqlx::Row::try_get(self, column)?;
        Ok(serde_json::from_str(text.unwrap_or("null"))?)
    }
}

#[cfg(test)]
mod tests;
