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

    /// Its rows.
    pub fn all(self, db: &mut dyn Connection) -> Result<Vec<Row>, Error> {
        db.rows(self)
    }

    /// Its row, if it has one.
    pub fn optional(self, db: &mut dyn Connection) -> Result<Option<Row>, Error> {
        Ok(db.rows(self)?.pop())
    }

    /// Its row, which must be there.
    pub fn one(self, db: &mut dyn Connection) -> Result<Row, Error> {
        self.optional(db)?.ok_or_else(|| Error::new("a row is missing"))
    }
}

impl Row {
    /// An amount, count or time.
    pub fn number(&self, column: &str) -> Result<u64, Error> {
        self.get(column, |value| match value {
            Value::Integer(number) => u64::try_from(*number).ok(),
            _ => None,
        })
    }

    /// Text, or `None` for `NULL`.
    pub fn text(&self, column: &str) -> Result<Option<&str>, Error> {
        self.get(column, |value| match value {
            Value::Null => Some(None),
            Value::Text(text) => Some(Some(text.as_str())),
            _ => None,
        })
    }

    /// A value stored as JSON, where SQL's `NULL` reads as JSON's.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T, Error> {
        Ok(serde_json::from_str(self.text(column)?.unwrap_or("null"))?)
    }

    /// Bytes.
    pub fn bytes(&self, column: &str) -> Result<Bytes, Error> {
        self.get(column, |value| match value {
            Value::Blob(bytes) => Some(bytes.clone()),
            _ => None,
        })
    }

    /// A digest.
    pub fn id(&self, column: &str) -> Result<B256, Error> {
        B256::try_from(&*self.bytes(column)?).map_err(Error::new)
    }

    fn get<'a, T>(&'a self, column: &str, read: fn(&'a Value) -> Option<T>) -> Result<T, Error> {
        let found = self.columns.iter().zip(&self.values).find(|(name, _)| *name == column);
        found
            .and_then(|(_, value)| read(value))
            .ok_or_else(|| Error::new(format!("the column {column} is missing or of another type")))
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
