//! The checks that sellers and buyers both need.

use anyhow::{Context, ensure};
use earnest_escrow::Escrow;
use earnest_leg::SealKey;
use earnest_money::Usd;
use earnest_notary::client::check_health;
use earnest_service::unix_time;
use earnest_signed::Address;

use super::{Checkup, Role};

/// Orders have two minutes to start, by one side's clock, and are judged by another's.
const MAX_SKEW_SECONDS: u64 = 30;

pub const FIX_SETTINGS: &str = "Correct that, and run this again. `earnest init` makes new files.";

impl Checkup {
    pub async fn clock(&mut self, escrow: &Escrow) {
        let fix = "Set this machine's clock by NTP, or use a node that is not behind.";
        self.check("clock", fix, async {
            let skew = escrow.now().await?.abs_diff(unix_time());
            let detail = format!("{skew} s from the chain's latest block");
            ensure!(skew <= MAX_SKEW_SECONDS, detail);
            Ok(((), detail))
        })
        .await;
    }

    /// On Tempo the escrow's token pays the fees too. On another chain its own coin does.
    pub async fn balance(&mut self, escrow: &Escrow, role: Role) {
        let pays_deposits = matches!(role, Role::Buyer);
        let (account, token, wallet) = (escrow.account(), escrow.token(), escrow.wallet());
        let needs = match (wallet.fee_token(), pays_deposits) {
            (Some(_), true) => format!("the token {token}, for deposits and fees"),
            (Some(_), false) => format!("the token {token}, for fees"),
            (None, true) => {
                format!("the token {token} for deposits, and the chain's coin for fees")
            }
            (None, false) => "the chain's coin, for fees".into(),
        };
        self.check("balance", &format!("Send {account} {needs}."), async {
            let balance = Usd(escrow.token_balance(account).await?);
            ensure!(balance.0 > 0 || !pays_deposits, "the account has none of the token");
            ensure!(
                wallet.can_pay_a_fee().await?,
                "the account has {balance}, and cannot pay a fee"
            );
            Ok(((), balance.to_string()))
        })
        .await;
    }

    pub async fn bond(&mut self, escrow: &Escrow, seller: Address, fix: &str) {
        self.check("bond", fix, async {
            let bond = escrow.bond_of(seller).await?;
            let detail =
                format!("{} is free for new deals, of {}", Usd(bond.free()), Usd(bond.total));
            ensure!(bond.free() > 0, detail);
            Ok(((), detail))
        })
        .await;
    }

    pub async fn notary(&mut self, address: &str, key: SealKey) -> Option<()> {
        let fix = "Have the notary started, and compare its address and keys with its notary.json.";
        self.check("notary", fix, async {
            check_health(address, key).await.with_context(|| address.to_owned())?;
            Ok(((), format!("{address} is up, and holds its key")))
        })
        .await
    }
}

pub fn describe(escrow: &Escrow) -> String {
    let (domain, window) = (escrow.domain(), escrow.params().dispute_window);
    format!("escrow {} on chain {}, with {window} s for disputes", domain.contract, domain.chain_id)
}
