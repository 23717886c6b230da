//! Committing jobs.

use futures_util::future::BoxFuture;
use sqlx::{AnyPool, Connection as _, Executor};
use tokio::sync::{mpsc, oneshot};

use crate::{Connection, Error};

/// The most jobs that share a transaction.
const GROUP: usize = 64;

type Job = Box<dyn for<'c> FnOnce(&'c mut Connection) -> BoxFuture<'c, Result<(), Error>> + Send>;
type Submitted = (Job, oneshot::Sender<Result<(), Error>>);

#[derive(Clone, Debug)]
pub(crate) enum Writer {
    /// SQLite has one writer, which takes every waiting job at once.
    Grouped(mpsc::UnboundedSender<Submitted>),
    /// PostgreSQL groups its own commits, and jobs that shared a transaction could deadlock.
    Concurrent(AnyPool),
}

impl Writer {
    pub(crate) fn grouped(mut connection: Connection) -> Self {
        let (queue, mut waiting) = mpsc::unbounded_channel::<Submitted>();
        tokio::spawn(async move {
            let mut group = Vec::new();
            loop {
                // Begun while it waits, and so off the next write's path. It takes no lock until then.
                let begun = begin(&mut connection).await;
                if waiting.recv_many(&mut group, GROUP).await == 0 {
                    break;
                }
                let (jobs, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let result = commit(&mut connection, begun, jobs).await;
                for caller in callers {
                    let _ = caller.send(result.clone());
                }
            }
            let _ = connection.close().await;
        });
        Self::Grouped(queue)
    }

    pub(crate) fn submit(&self, job: Job) -> oneshot::Receiver<Result<(), Error>> {
        let (caller, committed) = oneshot::channel();
        match self {
            Self::Grouped(queue) => drop(queue.send((job, caller))),
            Self::Concurrent(pool) => {
                let connection = pool.acquire();
                tokio::spawn(async move {
                    let written = async {
                        let mut db = connection.await?;
                        let begun = begin(&mut db).await;
                        commit(&mut db, begun, vec![job]).await
                    };
                    let _ = caller.send(written.await);
                });
            }
        }
        committed
    }
}

async fn begin(db: &mut Connection) -> Result<(), Error> {
    Ok(db.execute("BEGIN").await.map(drop)?)
}

async fn commit(
    db: &mut Connection,
    begun: Result<(), Error>,
    jobs: Vec<Job>,
) -> Result<(), Error> {
    let result: Result<(), Error> = async {
        begun?;
        for job in jobs {
            job(db).await?;
        }
        db.execute("COMMIT").await?;
        Ok(())
    }
    .await;
    if result.is_err() {
        // This fails if SQLite has already rolled back, as it does when the disk is full.
        let _ = db.execute("ROLLBACK").await;
    }
    result
}
