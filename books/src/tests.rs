use std::os::unix::fs::PermissionsExt;

use bytes::Bytes;
use earnest_signed::B256;
use futures_util::future::try_join_all;
use tempfile::TempDir;

use super::*;

const COUNTER: &str = "CREATE TABLE counter (n BIGINT NOT NULL); INSERT INTO counter VALUES (0)";
const INCREMENT: &str = "UPDATE counter SET n = n + 1";

fn location(folder: &TempDir) -> String {
    folder.path().join("my books?#%.sqlite").display().to_string()
}

async fn count(books: &Books) -> u64 {
    books.fetch_one(query("SELECT n FROM counter")).await.unwrap()
}

async fn refusal(folder: &TempDir, migrations: &'static [&str]) -> String {
    Books::open(&location(folder), migrations).await.err().unwrap().to_string()
}

#[tokio::test]
async fn concurrent_writes_survive_reopening_and_a_migration() {
    let folder = tempfile::tempdir().unwrap();
    let books = Books::open(&location(&folder), &[COUNTER]).await.unwrap();
    try_join_all((0..200).map(|_| books.execute(query(INCREMENT)))).await.unwrap();
    drop(books);

    let books = Books::open(&location(&folder), &[COUNTER, blobs::TABLE]).await.unwrap();
    assert_eq!(count(&books).await, 200);
    let key = blobs::Key { deal: B256::repeat_byte(1), kind: blobs::Kind::Request, number: 1 };
    let value: Bytes = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    let pieces = [value.slice(..7), value.slice(7..)];
    books.write(move |db| key.put(db, &pieces)).await.unwrap();
    assert!(books.read(move |db| key.get(db)).await.unwrap() == value);
}

#[tokio::test]
async fn a_failed_migration_or_an_older_release_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    drop(Books::open(&location(&folder), &[COUNTER]).await.unwrap());
    assert!(refusal(&folder, &[COUNTER, INCREMENT, COUNTER]).await.contains("already exists"));
    assert!(refusal(&folder, &[]).await.ends_with("a later release of Earnest wrote them"));
    assert_eq!(count(&Books::open(&location(&folder), &[COUNTER]).await.unwrap()).await, 0);
}

#[tokio::test]
async fn a_failed_job_leaves_nothing_and_the_next_one_works() {
    let folder = tempfile::tempdir().unwrap();
    let books = Books::open(&location(&folder), &[COUNTER]).await.unwrap();
    let failed = books.write(|db| query(INCREMENT).execute(db).and(Err::<(), _>(Error::new("no"))));
    assert_eq!(failed.await.unwrap_err().to_string(), "the books failed: no");
    let panicked = books.write::<()>(|db| panic!("{:?}", query(INCREMENT).execute(db)));
    assert_eq!(panicked.await.unwrap_err().to_string(), "the books failed: a job panicked");
    books.execute(query(INCREMENT)).await.unwrap();
    assert_eq!(count(&books).await, 1);
}

#[derive(Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Colour {
    Red,
    Green,
}

#[tokio::test]
async fn arguments_go_by_their_numbers_and_columns_by_their_names() {
    #[derive(serde::Deserialize)]
    struct Everything {
        number: u64,
        flag: bool,
        text: String,
        id: B256,
        empty: Bytes,
        absent: Option<u64>,
        named: Colour,
        placed: Colour,
        list: Json<Vec<u8>>,
        null: Json<Option<u8>>,
    }

    let folder = tempfile::tempdir().unwrap();
    let books = Books::open(&location(&folder), &[]).await.unwrap();
    let select = query(
        "SELECT $4 AS empty, $3 AS id, $2 AS text, $1 AS number, 2 AS flag, NULL AS absent, 'red' AS named,
            1 AS placed, $5 AS list, NULL AS `null`, 0 AS unread",
    );
    let id = B256::repeat_byte(7);
    let select = select.bind(1_u64).bind("$2").bind(id).bind(Bytes::new()).json(&[1, 2]);
    let row: Everything = books.fetch_one(select).await.unwrap();
    assert_eq!((row.number, row.flag, &*row.text, row.id), (1, true, "$2", id));
    assert_eq!((row.empty.len(), row.absent, row.list.0, row.null.0), (0, None, vec![1, 2], None));
    assert_eq!((row.named, row.placed), (Colour::Red, Colour::Green));
}

#[tokio::test]
async fn a_column_that_does_not_fit_its_type_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let books = Books::open(&location(&folder), &[]).await.unwrap();
    for unfit in ["SELECT -1", "SELECT 'one'", "SELECT NULL"] {
        let error = books.fetch_one::<u64>(query(unfit)).await.unwrap_err().to_string();
        assert!(
            error.contains("a row does not parse") && error.ends_with("expected u64"),
            "{error}"
        );
    }
    for unfit in ["SELECT 'blue'", "SELECT 2"] {
        assert!(books.fetch_one::<Colour>(query(unfit)).await.is_err(), "{unfit}");
    }
    assert!(books.fetch_one::<B256>(query("SELECT x'00'")).await.is_err());
}

#[tokio::test]
async fn the_file_is_private_and_has_one_writer() {
    let folder = tempfile::tempdir().unwrap();
    let books = Books::open(&location(&folder), &[COUNTER]).await.unwrap();
    for entry in folder.path().read_dir().unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    assert!(refusal(&folder, &[COUNTER]).await.ends_with("another process has these books open"));

    let view = Books::view(&location(&folder)).await.unwrap();
    books.execute(query(INCREMENT)).await.unwrap();
    assert!(view.execute(query(INCREMENT)).await.is_err());
    assert!(view.exists(query(INCREMENT)).await.is_err());
    assert_eq!(count(&view).await, 1);
}
