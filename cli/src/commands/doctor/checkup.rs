//! Running checks, and saying what they found.

use std::{fmt, time::Duration};

use anyhow::anyhow;
use serde::Serialize;

use super::Role;
use crate::commands::terminal::one_line;

const PATIENCE: Duration = Duration::from_secs(20);

/// One role's checks.
pub struct Checkup {
    role: Role,
    /// Whether to print each finding as it is made.
    aloud: bool,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    role: Role,
    name: &'static str,
    pub ok: bool,
    detail: String,
    fix: Option<String>,
}

impl Checkup {
    pub(super) fn new(role: Role, aloud: bool) -> Self {
        if aloud {
            println!("{}.toml", role.process());
        }
        Self { role, aloud, findings: Vec::new() }
    }

    /// Runs a check, which gives a value for later ones and what it saw in words.
    pub async fn check<T>(
        &mut self,
        name: &'static str,
        fix: &str,
        attempt: impl Future<Output = anyhow::Result<(T, String)>>,
    ) -> Option<T> {
        let outcome = tokio::time::timeout(PATIENCE, attempt).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("no answer came in {PATIENCE:?}")));
        let (value, detail) = match outcome {
            Ok((value, detail)) => (Some(value), detail),
            Err(error) => (None, format!("{error:#}")),
        };
        let (ok, fix) = (value.is_some(), value.is_none().then(|| fix.into()));
        let finding = Finding { role: self.role, name, ok, detail, fix };
        if self.aloud {
            println!("{finding}");
        }
        self.findings.push(finding);
        value
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Some of this is a seller's or a node's text, which must not reach the terminal as it is.
        let detail = one_line(&self.detail);
        write!(f, "  {} {:<9} {detail}", if self.ok { "ok  " } else { "FAIL" }, self.name)?;
        self.fix.iter().try_for_each(|fix| write!(f, "\n{:17}{fix}", ""))
    }
}
