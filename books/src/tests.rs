use std::os::unix::fs::PermissionsExt;

use futures_util::future::try_join_all;

use super::*;

const COUNTER: &str = "CREATE TABLE counter (n BIGINT NOT NULL); INSERT INTO counter VALUES (0)";
const INCREMENT: &str = "UPDATE counter SET n = n + 1";

async fn open(folder: &tempfile::TempDir, migrations: &[&str]) -> Result<Books, Error> {
    Books::open(folder.path().join("my books?#%.sqlite").to_str().unwrap(), migrations).await
}

async fn count(books: &Books) -> u64 {
    sqlx::query("SELECT n FROM counter")
        .fetch_one(books.reader())
        .await
        .unwrap()
        .number("n")
        .unwrap()
}

#[tokio::test]
async fn concurrent_writes_survive_reopening_and_a_migration() {
    let folder = tempfile::tempdir().unwrap();
    let books = open(&folder, &[COUNTER]).await.unwrap();
    try_join_all((0..200).map(|_| books.execute(sqlx::query(INCREMENT)))).await.unwrap();
    drop(books);

    let books = open(&folder, &[COUNTER, blobs::TABLE]).await.unwrap();
    assert_eq!(count(&books).await, 200);
    let key = blobs::Key { deal: [1; 32], kind: blobs::Kind::Request, number: 1 };
    let value: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    let stored = value.clone();
    books.write(move |db| Box::pin(async move { key.put(db, &stored).await })).await.unwrap();
    assert!(key.get(books.reader()).await.unwrap() == value);
}

#[tokio::test]
async fn a_failed_job_leaves_nothing_and_the_next_one_works() {
    let folder = tempfile::tempdir().unwrap();
    let books = open(&folder, &[COUNTER]).await.unwrap();
    let failed = books.write(|db| {
        Box::pin(async move {
            sqlx::query(INCREMENT).execute(db).await?;
            Err::<(), _>(Error::new("no"))
        })
    });
    assert_eq!(failed.await.unwrap_err().to_string(), "the books failed: no");
    books.execute(sqlx::query(INCREMENT)).await.unwrap();
    assert_eq!(count(&books).await, 1);
}

#[tokio::test]
async fn the_file_is_private_and_has_one_user() {
    let folder = tempfile::tempdir().unwrap();
    let _books = open(&folder, &[COUNTER]).await.unwrap();
    for entry in folder.path().read_dir().unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    let second = open(&folder, &[COUNTER]).await.unwrap_err().to_string();
    assert!(second.ends_with("another process has these books open"), "{second}");
}
