//! Books in a file. One thread writes, and runs each transaction whole: handing it one statement
//! at a time would cost more than the sync.

use std::{
    fs::{File, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;
use rusqlite::{
    CachedStatement, OpenFlags, params_from_iter,
    types::{ToSqlOutput, ValueRef},
};
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::{
    Connection, Error, Query, Row, Value,
    transaction::{Job, commit},
};

/// Larger pages take evidence in fewer writes, and smaller ones waste less on each row.
const PRAGMAS: &str = "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON";

/// The most jobs that share a transaction.
const GROUP: usize = 64;
const READERS: usize = 4;
const CACHED_STATEMENTS: usize = 64;

type Submitted = (Job, oneshot::Sender<Result<(), Error>>);

pub(crate) struct Sqlite {
    path: PathBuf,
    idle_readers: Mutex<Vec<rusqlite::Connection>>,
    reading: Arc<Semaphore>,
    /// The writer's queue, and the lock that keeps other processes from writing.
    writer: Option<(mpsc::UnboundedSender<Submitted>, File)>,
}

impl Sqlite {
    pub(crate) fn open(location: &str) -> Result<Self, Error> {
        let named = |error| Error::new(format!("{location}: {error}"));
        let path = std::path::absolute(location).map_err(named)?;
        let lock = claim(&path).map_err(named)?;
        let mut db = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.execute_batch(PRAGMAS)?;

        let (queue, mut waiting) = mpsc::unbounded_channel::<Submitted>();
        let write = move || {
            let mut group = Vec::new();
            while waiting.blocking_recv_many(&mut group, GROUP) > 0 {
                let (jobs, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let committed = commit(&mut db, jobs);
                callers.into_iter().for_each(|caller| drop(caller.send(committed.clone())));
            }
        };
        std::thread::Builder::new().name("books".into()).spawn(write).map_err(named)?;
        Ok(Self { writer: Some((queue, lock)), ..Self::view(location)? })
    }

    pub(crate) fn view(location: &str) -> Result<Self, Error> {
        let path = std::fs::canonicalize(location);
        Ok(Self {
            path: path.map_err(|error| Error::new(format!("{location}: {error}")))?,
            idle_readers: Mutex::default(),
            reading: Semaphore::new(READERS).into(),
            writer: None,
        })
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.writer.is_some()
    }

    pub(crate) async fn write(&self, job: Job) -> Result<(), Error> {
        let (queue, _) =
            self.writer.as_ref().ok_or_else(|| Error::new("they are open for reading"))?;
        let (caller, committed) = oneshot::channel();
        queue.send((job, caller)).map_err(Error::new)?;
        committed.await.map_err(Error::new)?
    }

    pub(crate) async fn read<T: Send + 'static>(
        self: Arc<Self>,
        job: impl FnOnce(&mut dyn Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.reading.clone().acquire_owned().await.map_err(Error::new)?;
        let read = tokio::task::spawn_blocking(move || {
            let idle = self.idle_readers.lock().pop();
            let mut db =
                idle.map_or_else(|| connect(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok)?;
            let value = job(&mut db);
            self.idle_readers.lock().push(db);
            drop(turn);
            value
        });
        read.await.map_err(Error::new)?
    }
}

/// Makes the file private, since it holds prompts, and locks a file beside it.
fn claim(path: &Path) -> io::Result<File> {
    let open = |path: &Path| File::options().append(true).create(true).mode(0o600).open(path);
    let lock = open(&path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another process has these books open"),
        TryLockError::Error(error) => error,
    })?;
    open(path)?;
    Ok(lock)
}

fn connect(path: &Path, access: OpenFlags) -> Result<rusqlite::Connection, Error> {
    let db = rusqlite::Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    Ok(db)
}

impl Connection for rusqlite::Connection {
    fn execute(&mut self, Query { sql, arguments }: Query) -> Result<u64, Error> {
        Ok(prepare(self, sql)?.execute(params_from_iter(arguments.iter().map(argument)))? as u64)
    }

    fn rows(&mut self, Query { sql, arguments }: Query) -> Result<Vec<Row>, Error> {
        let mut statement = prepare(self, sql)?;
        let columns: Arc<[_]> = statement.column_names().map(String::from).collect();
        let arguments = params_from_iter(arguments.iter().map(argument));
        let rows = statement.query_and_then(arguments, |row| {
            let values = (0..columns.len()).map(|index| column(row.get_ref(index)?));
            Ok(Row { values: values.collect::<Result<_, _>>()?, columns: columns.clone() })
        })?;
        rows.collect()
    }

    fn define(&mut self, sql: &str) -> Result<(), Error> {
        Ok(self.execute_batch(sql)?)
    }
}

/// To SQLite, `$2` is a name, and `?2` the second argument.
fn prepare<'a>(db: &'a rusqlite::Connection, sql: &str) -> Result<CachedStatement<'a>, Error> {
    Ok(db.prepare_cached(&sql.replace('$', "?"))?)
}

fn argument(value: &Value) -> ToSqlOutput<'_> {
    ToSqlOutput::Borrowed(match value {
        Value::Null => ValueRef::Null,
        Value::Integer(number) => ValueRef::Integer(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    })
}

fn column(value: ValueRef<'_>) -> Result<Value, Error> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Blob(bytes) => Value::Blob(Bytes::copy_from_slice(bytes)),
        text => text.as_str().map_err(Error::new)?.into(),
    })
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(error)
    }
}
