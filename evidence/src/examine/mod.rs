//! Checks a receipt, a bundle or an audit's record, and reports what it shows.

mod report;
mod unwitnessed;

use earnest_harness::{Answer, Blame, Check, Failure, Manifest, ReceiptFile, Verified, verify};
use earnest_llm::Verifier;
use earnest_money::Usd;
use serde::Deserialize;
use serde_json::json;

pub use self::{
    report::{FailedCheck, FileReport, Validity},
    unwitnessed::of_heartwood,
};
use crate::{
    dispute::{Bundle, Finding, Tally},
    trust::Trust,
};

/// Checks whichever kind of file `text` says that it is. Only a direct audit's needs no `trust`.
pub fn examine(text: &str, trust: Option<&Trust>) -> FileReport {
    #[derive(Deserialize)]
    struct Kind {
        /// Heartwood's receipts have a version in place of a format.
        #[serde(alias = "version")]
        format: String,
    }

    let needs = |what: &str| Ok(FileReport::unreadable(format!("this file needs {what}")));
    let examined = serde_json::from_str(text).and_then(|Kind { format }| {
        match (format.rsplit_once('/').unwrap_or_default().0, trust) {
            ("heartwood", _) => needs("--pool, with the pool that it commits to"),
            ("earnest/audit", _) => {
                serde_json::from_str(text).map(|file| unwitnessed::audit(&file, trust))
            }
            (_, None) => needs("--trust, with the notaries and roots that you trust"),
            ("earnest/bundle", Some(trust)) => {
                serde_json::from_str(text).map(|file| bundle(&file, trust))
            }
            (_, Some(trust)) => serde_json::from_str(text).map(|file| receipt(&file, trust)),
        }
    });
    examined.unwrap_or_else(|error| {
        FileReport::unreadable(format!("this is not a receipt or a bundle: {error}"))
    })
}

fn receipt(file: &ReceiptFile, trust: &Trust) -> FileReport {
    let checked = || -> Result<(Manifest, Verified), Failure> {
        let manifest = Manifest::open(file.manifest.clone(), &file.domain);
        let manifest = manifest.map_err(|error| Failure::new(Check::Manifest, error))?;
        trust.check_manifest(&manifest)?;
        let verified = verify(&manifest, &file.purchase)?;
        trust.check_seals(&file.purchase)?;
        Ok((manifest, verified))
    };
    let binding = || [Check::Trust].into_iter().chain(Check::BINDING);
    match checked() {
        Ok((manifest, verified)) => {
            let (seller, price, order) =
                (manifest.seller(), verified.price(), &file.purchase.order.message);
            let hosts: std::collections::BTreeSet<_> =
                file.purchase.legs.values().map(|leg| &*leg.seal.seal.host).collect();
            let hosts = Vec::from_iter(hosts);
            let summary = format!(
                "{seller} sold {}'s answer to this request for {}",
                hosts.join(" and "),
                Usd(price)
            );
            let Answer { completion, body, .. } = verified.answer();
            // Any route but an LLM API's, such as a harness, has its whole body for an answer.
            let (text, usage) = match completion {
                Some(reply) => (reply.text.as_str().into(), reply.usage),
                None => (String::from_utf8_lossy(body), None),
            };
            let facts = json!({
                "seller": seller, "buyer": order.buyer, "deal": order.deal, "number": order.number, "hosts": hosts,
                "price": price, "usage": usage, "text": text,
            });
            let route =
                manifest.document().route(&file.purchase.call.method, &file.purchase.call.path);
            let of_graph = Check::OF_GRAPH
                .into_iter()
                .filter(|_| route.is_some_and(|route| route.forward.is_none()));
            let names_model =
                completion.is_some() && manifest.document().verifier() != Verifier::V1;
            let of_model = names_model.then_some(Check::Model);
            let passed = binding().chain(Check::OF_SELLER).chain(of_model).chain(of_graph);
            FileReport::valid(passed.map(Check::name), summary, facts)
        }
        // The seller is blamed only once every binding check has passed.
        Err(failure) if failure.blame() == Blame::Seller => {
            FileReport::invalid(binding().map(Check::name), failure)
        }
        Err(failure) => FileReport::invalid([], failure),
    }
}

fn bundle(bundle: &Bundle, trust: &Trust) -> FileReport {
    let trusted = |manifest| {
        trust.check_manifest(&manifest)?;
        bundle.claim.purchases().into_iter().try_for_each(|purchase| trust.check_seals(purchase))
    };
    let checked = match bundle.open_manifest().map(trusted) {
        Ok(Ok(())) => bundle.check(&trust.beacon),
        Ok(Err(failure)) => return FileReport::invalid([], failure),
        Err(refusal) => Err(refusal),
    };
    let report = match checked {
        Ok(report) => report,
        Err(refusal) => return FileReport::unproven(&refusal),
    };
    let checks = [Check::Trust.name()].into_iter().chain(report.checks.iter().copied());
    let passed = |tally: &Tally| format!("{} of {}", tally.passed, tally.items);
    let summary = match &report.finding {
        // Invalid although the bundle is sound, so that a seller cannot make a bad receipt exit
        // with 0 by wrapping it in one.
        Finding::BadReceipt { failure, .. } => return FileReport::invalid(checks, failure.clone()),
        Finding::ValidReceipt { price, .. } => {
            format!("the receipt is true, and charges {}", Usd(*price))
        }
        Finding::Deficit { screen, audit, .. } => format!(
            "the bundle proves a deficit: the seller passed {} in the screen, then failed {} of {} challenges",
            passed(screen),
            audit.failed,
            audit.items,
        ),
        Finding::Effort { screen, audit, releases, deficit, .. } => format!(
            "the seller passed {} in the screen and {} challenges; releases earned: {}{}",
            passed(screen),
            passed(audit),
            releases.len(),
            if *deficit { "; it ended in a deficit" } else { "" },
        ),
        Finding::Owed { total, .. } => format!("the seller has earned {}", Usd(*total)),
    };
    FileReport::valid(
        checks,
        summary,
        json!({"deal": report.deal, "purchases": report.purchases, "finding": report.finding}),
    )
}
