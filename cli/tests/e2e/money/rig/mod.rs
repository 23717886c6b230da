//! Parts that these tests put around a sandbox.

mod books;
mod hand;
mod model;
mod process;

use std::{fs, time::Duration};

use earnest_escrow::{DealState, Phase};
use earnest_sandbox::Role;
use earnest_signed::{B256, Signer};

pub use self::{
    books::{Books, reconcile},
    hand::{Hand, HandDeal, ask, streamed},
    model::{ANSWER, Model},
    process::{Postgres, Process, free_address},
};
use crate::support::Market;

/// Polls until `reached` gives something, and fails the test after two minutes.
pub async fn until<T>(what: &str, mut reached: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match reached().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(120), polling).await;
    waited.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

impl Market {
    /// The key of the buyer or of the proxy's seller.
    pub fn key_of(&self, role: Role) -> Signer {
        self.read_file(&role.key_file()).trim().parse().unwrap()
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.dir().join(name)).unwrap()
    }

    /// Replaces text in one of the sandbox's files. A process sees it when it next starts.
    pub fn edit_file(&self, name: &str, from: &str, to: &str) {
        let text = self.read_file(name);
        assert!(text.contains(from), "{name} does not have {from}");
        fs::write(self.dir().join(name), text.replace(from, to)).unwrap();
    }

    /// A text setting of a process.
    pub fn setting_of(&self, role: Role, name: &str) -> String {
        let settings: toml::Table = self.read_file(&role.config_file()).parse().unwrap();
        settings[name].as_str().unwrap().into()
    }

    /// Changes a text setting, for the process's next start.
    pub fn set_setting(&self, role: Role, name: &str, value: &str) {
        self.edit_file(&role.config_file(), &self.setting_of(role, name), value);
    }

    pub async fn kill_and_revive(&mut self, role: Role) {
        self.kill(role).await;
        self.revive(role).await.unwrap();
    }

    /// Waits until the chain has settled a deal.
    pub async fn settlement_of(&self, id: B256) -> DealState {
        until("the deal is settled", async || {
            Some(self.escrow().deal(id).await.unwrap()).filter(|deal| deal.phase == Phase::Settled)
        })
        .await
    }

    /// Waits until a closing deal's window is over.
    pub async fn window_of(&self, id: B256) {
        let ends = self.escrow().deal(id).await.unwrap().window_ends;
        assert!(ends > 0, "the deal is not closing");
        until("the window is over", async || {
            (self.escrow().now().await.unwrap() >= ends).then_some(())
        })
        .await;
    }
}
