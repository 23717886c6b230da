//! `earnest init`

mod buyer;
mod draft;
mod models;
mod notary;
mod presets;
mod seller;
mod tables;

use std::{path::PathBuf, process::ExitCode};

use self::draft::Draft;

#[derive(clap::Subcommand)]
#[command(
    after_help = "Files go in the current folder. None is ever replaced, and a key that is already there is kept."
)]
pub enum Role {
    /// Make notary.key, notary.toml, a token for a seller, and the public notary.json
    Notary(notary::Args),
    /// Make proxy.key, proxy.toml and manifest.toml
    Seller(seller::Args),
    /// Make buyer.key, buyer.toml, trust.json, and an API key in .env
    Buyer(buyer::Args),
    /// Only print the `[models]` tables, for a manifest that exists
    Models(models::Args),
    /// Make only a wallet's key, unless it exists, and print its address
    Key {
        /// The key's file, such as proxy.key or buyer.key
        file: PathBuf,
    },
}

pub async fn run(role: Role) -> anyhow::Result<ExitCode> {
    let mut draft = Draft::default();
    let outcome = match role {
        Role::Notary(args) => notary::draft(args, &mut draft)?,
        Role::Seller(args) => seller::draft(args, &mut draft).await?,
        Role::Buyer(args) => buyer::draft(args, &mut draft).await?,
        Role::Models(args) => args.models()?.tables.trim_end().into(),
        Role::Key { file } => draft.wallet(file)?.address().to_string(),
    };
    draft.write()?;
    println!("{outcome}");
    Ok(ExitCode::SUCCESS)
}

/// A TOML string.
fn quoted(text: impl ToString) -> toml::Value {
    text.to_string().into()
}
