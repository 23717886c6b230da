//! Showing what will move, and asking before it does.

use std::{fmt, process::ExitCode};

use earnest_money::Usd;
use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::terminal::one_line;

/// Whether to ask, and how to print.
#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask before sending a transaction
    #[arg(long, short, global = true)]
    yes: bool,
    /// Print JSON, with money in millionths of a dollar
    #[arg(long, global = true)]
    json: bool,
}

/// What a command is about to do.
#[derive(Serialize)]
pub struct Plan {
    action: String,
    moves: Vec<Move>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Move {
    amount: u64,
    from: Place,
    to: Place,
}

/// Where money can be.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Wallet,
    Credit,
    Bond,
    Deposit,
    BuyerCredit,
    SellerCredit,
}

impl Consent {
    /// Prints something that was only read, as JSON or in the words of `describe`.
    pub fn show<T: Serialize>(
        &self,
        value: &T,
        describe: fn(&T, &mut fmt::Formatter) -> fmt::Result,
    ) -> anyhow::Result<ExitCode> {
        match self.json {
            true => println!("{}", serde_json::to_string_pretty(value)?),
            false => print!("{}", fmt::from_fn(|f| describe(value, f))),
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Shows `plan`, and runs `action` only with consent. The action gives an object of results.
    pub async fn confirm_and_run(
        &self,
        plan: Plan,
        action: impl Future<Output = anyhow::Result<Value>>,
    ) -> anyhow::Result<ExitCode> {
        eprint!("{plan}");
        let result = if self.yes || agrees()? { Some(action.await?) } else { None };
        if self.json {
            println!("{:#}", json!({"plan": plan, "done": result.is_some(), "result": result}));
        } else {
            println!("{}", if result.is_some() { "Done." } else { "Nothing was sent." });
            for (name, value) in result.iter().filter_map(Value::as_object).flatten() {
                println!("{name}: {}", value.to_string().trim_matches('"'));
            }
        }
        Ok(if result.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Plan {
    /// A plan that moves nothing yet.
    pub fn to(action: impl Into<String>) -> Self {
        Self { action: action.into(), moves: Vec::new(), notes: Vec::new() }
    }

    /// Adds a movement, unless it is of nothing.
    pub fn moving(mut self, amount: u64, from: Place, to: Place) -> Self {
        self.moves.extend((amount > 0).then_some(Move { amount, from, to }));
        self
    }

    /// Adds something to know before agreeing.
    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A dispute's charge can quote the seller.
        writeln!(f, "About to {}.", one_line(&self.action))?;
        for Move { amount, from, to } in &self.moves {
            writeln!(f, "  {} from {from} to {to}", Usd(*amount))?;
        }
        let fee = if self.moves.is_empty() { "Only" } else { "Also" };
        writeln!(f, "  {fee} the chain's fee is paid.")?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  {note}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wallet => "your wallet",
            Self::Credit => "your credit in the escrow",
            Self::Bond => "the seller's bond",
            Self::Deposit => "the buyer's deposit",
            Self::BuyerCredit => "the buyer's credit in the escrow",
            Self::SellerCredit => "the seller's credit in the escrow",
        })
    }
}

/// Anything but a yes, the end of input included, is a no.
fn agrees() -> std::io::Result<bool> {
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
