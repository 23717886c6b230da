//! Opening and migrating.

use std::{fs::File, os::unix::fs::OpenOptionsExt, path::Path, sync::Arc};

use sqlx::{
    AnyPool, AssertSqlSafe, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{Migration, MigrationType, Migrator},
};

use crate::{Books, Error, Writer};

/// Evidence is most of what is written, and large pages take it in fewer writes.
const PRAGMAS: &str = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";

impl Books {
    /// Opens a `postgres://` URL or a SQLite file's path, and applies the `migrations` that it lacks.
    ///
    /// Migrations are written for SQLite, and never change once released.
    pub async fn open(location: &str, migrations: &[&str]) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        if location.starts_with("postgres://") || location.starts_with("postgresql://") {
            let pool = AnyPoolOptions::new().max_connections(16).connect(location).await?;
            migrate(&pool, migrations.iter().map(|sql| sql.replace("BLOB", "BYTEA"))).await?;
            return Ok(Self { writer: Writer::Concurrent(pool.clone()), pool, lock: None });
        }

        let path = std::path::absolute(location).map_err(Error::new)?;
        let lock = claim(&path).map_err(|error| Error::new(format!("{location}: {error}")))?;
        let url =
            url::Url::from_file_path(&path).map_err(|()| Error::new("the path is not absolute"))?;
        let pool = AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .after_connect(|db, _| Box::pin(async { db.execute(PRAGMAS).await.map(drop) }))
            .connect(&format!("sqlite://{}", url.path()))
            .await?;
        migrate(&pool, migrations.iter().map(|sql| sql.to_string())).await?;
        let writer = Writer::grouped(pool.acquire().await?.detach());
        Ok(Self { pool, writer, lock: Some(Arc::new(lock)) })
    }
}

/// Makes the file private, since it holds prompts, and locks a file beside it.
fn claim(path: &Path) -> std::io::Result<File> {
    let open = |path: &Path| File::options().append(true).create(true).mode(0o600).open(path);
    let lock = open(&path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        std::fs::TryLockError::WouldBlock => {
            std::io::Error::other("another process has these books open")
        }
        std::fs::TryLockError::Error(error) => error,
    })?;
    open(path)?;
    Ok(lock)
}

async fn migrate(pool: &AnyPool, steps: impl Iterator<Item = String>) -> Result<(), Error> {
    let migrations = (1..).zip(steps).map(|(version, sql)| {
        Migration::new(
            version,
            "".into(),
            MigrationType::Simple,
            AssertSqlSafe(sql).into_sql_str(),
            false,
        )
    });
    Migrator::with_migrations(migrations.collect()).run(pool).await.map_err(Error::new)
}
