//! Reading books that another process may hold.

use sqlx::any::AnyPoolOptions;

use crate::{Books, Error, Writer};

impl Books {
    /// Opens existing books for reading only. It takes no lock and applies no migration.
    pub async fn view(location: &str) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        let url = match url::Url::parse(location) {
            Ok(mut url) if matches!(url.scheme(), "postgres" | "postgresql") => {
                url.query_pairs_mut().append_pair("options[default_transaction_read_only]", "on");
                url.into()
            }
            _ => {
                let path = std::fs::canonicalize(location)
                    .map_err(|error| Error::new(format!("{location}: {error}")))?;
                let url = url::Url::from_file_path(path).expect("a canonical path is absolute");
                format!("sqlite://{}?mode=ro", url.path())
            }
        };
        let pool = AnyPoolOptions::new().max_connections(1).connect(&url).await?;
        Ok(Self { writer: Writer::Concurrent(pool.clone()), pool, lock: None })
    }
}
