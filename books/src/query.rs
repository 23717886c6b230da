//! Statements and their arguments, in the few types that Earnest stores.

use bytes::Bytes;
use earnest_signed::{Address, B256};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Row};

/// A connection to either database. Its calls block, so jobs are run on threads that may.
pub trait Connection {
    /// Runs a statement that gives no rows, and returns how many it changed.
    fn execute(&mut self, query: Query) -> Result<u64, Error>;
    /// Runs a statement to its end, and returns its rows.
    fn rows(&mut self, query: Query) -> Result<Vec<Row>, Error>;
    /// Runs statements that change the schema, written for SQLite. No other connection's can run
    /// until the transaction ends.
    fn define(&mut self, sql: &str) -> Result<(), Error>;
}

/// A statement, and the arguments for its `$1`, `$2` and so on.
#[derive(Clone)]
#[must_use]
pub struct Query {
    pub(crate) sql: &'static str,
    pub(crate) arguments: Vec<Value>,
}

/// An argument or a column.
#[derive(Clone)]
pub enum Value {
    /// `NULL`, which is only ever read.
    Null,
    /// `BIGINT`
    Integer(i64),
    /// `TEXT`
    Text(String),
    /// `BLOB`
    Blob(Bytes),
}

/// A statement with no arguments yet.
pub fn query(sql: &'static str) -> Query {
    Query { sql, arguments: Vec::new() }
}

impl Query {
    /// Adds the next argument.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.arguments.push(value.into());
        self
    }

    /// Adds the next argument, as JSON text.
    pub fn json(self, value: &impl Serialize) -> Self {
        self.bind(serde_json::to_string(value).expect("what is stored has only string keys"))
    }

    /// Runs it, and returns how many rows it changed.
    pub fn execute(self, db: &mut dyn Connection) -> Result<u64, Error> {
        db.execute(self)
    }

    /// Its rows.
    pub fn fetch_all<T: DeserializeOwned>(self, db: &mut dyn Connection) -> Result<Vec<T>, Error> {
        db.rows(self)?.into_iter().map(Row::read).collect()
    }

    /// Its row, if it has one.
    pub fn fetch_optional<T: DeserializeOwned>(
        self,
        db: &mut dyn Connection,
    ) -> Result<Option<T>, Error> {
        db.rows(self)?.pop().map(Row::read).transpose()
    }

    /// Its row, which must be there.
    pub fn fetch_one<T: DeserializeOwned>(self, db: &mut dyn Connection) -> Result<T, Error> {
        self.fetch_optional(db)?.ok_or_else(|| Error::new("a row is missing"))
    }

    /// Whether it has any row.
    pub fn exists(self, db: &mut dyn Connection) -> Result<bool, Error> {
        Ok(!db.rows(self)?.is_empty())
    }
}

macro_rules! values {
    ($($value:ident: $type:ty => $converted:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $converted
            }
        }
    )*};
}

values! {
    // No amount, count or time that Earnest accepts is beyond SQL's range.
    number: u64 => Self::Integer(number.try_into().unwrap_or(i64::MAX)),
    number: u32 => Self::Integer(number.into()),
    flag: bool => Self::Integer(flag.into()),
    text: &str => Self::Text(text.into()),
    text: String => Self::Text(text),
    bytes: Bytes => Self::Blob(bytes),
    id: B256 => Self::Blob(id.to_vec().into()),
    account: Address => Self::Blob(account.to_vec().into()),
}
