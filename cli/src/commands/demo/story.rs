//! What the demo says as it goes.

use std::time::Duration;

use clap::ValueEnum;
use earnest_buyer::{Evidence, State, Status};
use earnest_evidence::examine::FileReport;
use earnest_money::Usd;
use earnest_sandbox::{Balances, Cheat, Client, Role, Sandbox};
use serde_json::Value;

const BAR_CELLS: usize = 12;

/// Prints nothing unless it is `aloud`.
pub struct Story {
    aloud: bool,
    last_progress: String,
    last_evidence: Option<Evidence>,
}

impl Story {
    pub fn new(aloud: bool) -> Self {
        Self { aloud, last_progress: String::new(), last_evidence: None }
    }

    pub fn opening(&self, sandbox: &Sandbox, cheat: Option<Cheat>) {
        let process = |role| match sandbox.process_id(role) {
            Some(id) => format!("{role} (process {id})"),
            None => format!("{role} (wrapped in its cheat)"),
        };
        self.say(format!("Started: {}.", Role::ALL.map(process).join(", ")));
        self.say("The TLS, the signatures and the contract are real. The chain is embedded, the money is play");
        self.say("money, the beacon is local, and the model is simulated.");
        if let Some(help) = cheat.and_then(|cheat| cheat.to_possible_value()?.get_help().cloned()) {
            self.say(format!("The seller's plan: {}.", help.to_string().to_lowercase()));
        }
    }

    pub fn harness_answer(&self, path: &str, answer: &Value) {
        self.say(format!(
            "\nThe agent buys {path}, a graph of calls. The buyer reruns it, node by node."
        ));
        let Some(verdicts) = answer["verdicts"].as_object() else {
            return self.say(format!("   {answer}"));
        };
        let passed = answer["claims"].as_array().map_or(0, Vec::len);
        self.say(format!(
            "   The gate passes the model's claims on {passed} of {} packages, and blocks:",
            verdicts.len()
        ));
        for (subject, verdict) in verdicts.iter().filter(|(_, verdict)| **verdict != "verified") {
            self.say(format!("   {subject}: {}", verdict.as_str().unwrap_or_default()));
        }
    }

    pub fn screen_begins(&self) {
        self.say("\n1. The agent sends a request. The buyer answers the proxy's 402 with a deal, and screens the seller.");
    }

    /// Relays the buyer's progress until dropped, or until the buyer cannot be reached.
    pub async fn follow(&mut self, buyer: &Client) -> anyhow::Error {
        loop {
            tokio::time::sleep(Duration::from_millis(25)).await;
            match buyer.status().await {
                Ok(Status { state: State::Screening, detail: Some(progress), .. })
                    if progress != self.last_progress =>
                {
                    self.say(format!("   {progress}"));
                    self.last_progress = progress;
                }
                Ok(_) => {}
                Err(error) => return error,
            }
        }
    }

    pub fn purchase(&self, status: &Status, report: &FileReport) {
        let screened = status
            .deals
            .iter()
            .find_map(|deal| deal.evidence)
            .map_or(0, |evidence| evidence.screened);
        self.say(format!(
            "   the screen is passed after {screened} items, and the seller's warranty begins"
        ));
        self.say("\n2. The answer comes with a receipt, which is checked here again, offline.");
        for checks in report.passed.chunks(9) {
            self.say(format!("   ok: {}", checks.join(", ")));
        }
        self.say(format!("   {}", report.conclusion()));
        self.say("\n3. The agent keeps asking. Payment is held until challenges hidden among its requests confirm effort.");
        self.say(format!(
            "   requests  challenges  {:BAR_CELLS$}  {:BAR_CELLS$}     held  released",
            "to release", "to deficit"
        ));
    }

    /// Adds a row if a challenge has been graded since the last one.
    pub fn evidence(&mut self, status: &Status) {
        let latest = status.deals.iter().find_map(|deal| deal.evidence);
        let Some(evidence) =
            latest.filter(|evidence| evidence.audited > 0 && latest != self.last_evidence)
        else {
            return;
        };
        let bar = |percent: u8| {
            format!("{:.<BAR_CELLS$}", "#".repeat(usize::from(percent) * BAR_CELLS / 100))
        };
        let (release, deficit) = (bar(evidence.toward_release), bar(evidence.toward_deficit));
        let released = evidence.releases > self.last_evidence.map_or(0, |last| last.releases);
        let (held, total, note) =
            (Usd(status.held), Usd(status.released), if released { "  <- released" } else { "" });
        self.say(format!(
            "   {:8}  {:10}  {release}  {deficit}  {held:>7}  {total:>8}{note}",
            status.requests, evidence.audited
        ));
        self.last_evidence = latest;
    }

    pub fn cheat_begins(&self) {
        self.say("   -- the seller begins to cheat --");
    }

    pub fn closing(&self, status: &Status, window: u32) {
        let Some((check, detail)) = status.failed_check.as_ref().zip(status.detail.as_ref()) else {
            return self.say("\n4. Both sides sign the total, and the deal closes.");
        };
        self.say(format!("\nCaught by the {check} check: {detail}."));
        self.say(match status.deals.iter().any(|deal| deal.disputed) {
            true => format!("The buyer stops, gets the notary's ruling, and waits out the contract's {window} s window."),
            false => "The buyer stops and closes the deal. None of the agent's requests was bought.".into(),
        });
    }

    pub fn ending(&self, status: &Status, before: Balances, after: Balances, success: bool) {
        let [spent, released, refunded, slashed] =
            [status.spent, status.released, status.refunded, status.slashed].map(Usd);
        self.say(format!("\n   The buyer's books: {spent} spent, {released} released, {refunded} refunded, {slashed} slashed."));
        let change = |before: u64, after: u64| {
            format!("{}{}", if after < before { '-' } else { '+' }, Usd(after.abs_diff(before)))
        };
        let (buyer, seller) =
            (change(before.buyer, after.buyer), change(before.seller, after.seller));
        self.say(format!(
            "   The chain: buyer {buyer}, seller {seller}, seller's bond {}.",
            change(before.bond, after.bond)
        ));
        self.say(match (success, &status.failed_check) {
            (true, None) => "\nThe honest seller was paid. Now try: earnest demo --cheat skim",
            (true, Some(_)) => "\nThe cheat was caught.",
            (false, _) => "\nThis is not how the demo should end.",
        });
    }

    fn say(&self, line: impl AsRef<str>) {
        if self.aloud {
            println!("{}", line.as_ref());
        }
    }
}
