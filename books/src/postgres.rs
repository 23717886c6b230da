//! Books that several machines share. Each job has a transaction of its own: PostgreSQL groups its
//! commits, and jobs that shared one could deadlock.

use std::sync::Arc;

use sqlx::{
    AssertSqlSafe, Column, Executor as _, PgPool, Row as _, TypeInfo, ValueRef,
    pool::PoolConnection,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow},
};
use tokio::runtime::Handle;

use crate::{Connection, Error, Query, Row, Value};

const CONNECTIONS: u32 = 16;

/// Replicas that start together take turns at the schema.
const SCHEMA_LOCK: &str = "SELECT pg_advisory_xact_lock(hashtext('earnest schema'))";

/// A replica that vanishes mid-transaction would otherwise hold its rows for hours.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s'";

#[derive(Clone)]
pub(crate) struct Postgres(PgPool);

struct Session(PoolConnection<sqlx::Postgres>);

pub(crate) fn is_url(location: &str) -> bool {
    location.starts_with("postgres://") || location.starts_with("postgresql://")
}

impl Postgres {
    pub(crate) async fn open(url: &str) -> Result<Self, Error> {
        Self::connect(url.parse()?).await
    }

    pub(crate) async fn view(url: &str) -> Result<Self, Error> {
        let read_only = [("default_transaction_read_only", "on")];
        Self::connect(url.parse::<PgConnectOptions>()?.options(read_only)).await
    }

    /// Runs `job` to its end, even if the caller gives up.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let connection = self.0.acquire();
        let run = tokio::spawn(async move {
            let mut session = Session(connection.await?);
            tokio::task::spawn_blocking(move || job(&mut session)).await.map_err(Error::new)?
        });
        run.await.map_err(Error::new)?
    }

    async fn connect(options: PgConnectOptions) -> Result<Self, Error> {
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS);
        let pool =
            pool.after_connect(|db, _| Box::pin(async { db.execute(SETTINGS).await.map(drop) }));
        Ok(Self(pool.connect_with(options).await?))
    }
}

impl Connection for Session {
    fn execute(&mut self, query: Query) -> Result<u64, Error> {
        Ok(Handle::current().block_on(bound(&query).execute(&mut *self.0))?.rows_affected())
    }

    fn rows(&mut self, query: Query) -> Result<Vec<Row>, Error> {
        let rows = Handle::current().block_on(bound(&query).fetch_all(&mut *self.0))?;
        let names = rows.first().into_iter().flat_map(PgRow::columns);
        let columns: Arc<[_]> = names.map(|column| column.name().to_owned()).collect();
        let read = |row: PgRow| {
            let values = (0..columns.len()).map(|index| column(&row, index));
            Ok(Row { values: values.collect::<sqlx::Result<_>>()?, columns: columns.clone() })
        };
        rows.into_iter().map(read).collect()
    }

    fn define(&mut self, sql: &str) -> Result<(), Error> {
        let script = AssertSqlSafe(format!("{SCHEMA_LOCK}; {}", sql.replace("BLOB", "BYTEA")));
        Handle::current().block_on(sqlx::raw_sql(script).execute(&mut *self.0))?;
        Ok(())
    }
}

fn bound(query: &Query) -> sqlx::query::Query<'_, sqlx::Postgres, PgArguments> {
    query.arguments.iter().fold(sqlx::query(query.sql), |query, argument| match argument {
        Value::Null => query.bind(None::<&str>),
        Value::Integer(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Blob(bytes) => query.bind(&bytes[..]),
    })
}

fn column(row: &PgRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        "INT4" => Value::Integer(row.try_get::<i32, _>(index)?.into()),
        "INT8" => Value::Integer(row.try_get(index)?),
        "BYTEA" => Value::Blob(row.try_get::<Vec<u8>, _>(index)?.into()),
        _ => Value::Text(row.try_get(index)?),
    })
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::new(error)
    }
}
