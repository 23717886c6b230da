//! Confirming the randomness of Heartwood's receipts.

use earnest_evidence::{
    beacon::Chain,
    examine::{FileReport, of_heartwood},
    heartwood,
};
use earnest_service::unix_time;
use url::Url;

use crate::Drand;

/// Checks a receipt against its pool. Given a drand endpoint, it confirms the randomness there.
pub async fn examine_heartwood(receipt: &str, pool: &str, drand: Option<&Url>) -> FileReport {
    let (mut report, url) = match (heartwood::verify(receipt, pool), drand) {
        (Ok(report), Some(url)) => (report, url),
        (checked, _) => return of_heartwood(checked),
    };
    let unconfirmed = |why| FileReport::unreadable(format!("cannot confirm the round: {why}"));
    let (chain, round) = (Chain::default_chain(), report.beacon.round);
    if chain.round_time(round) > unix_time() {
        return unconfirmed(format!("round {round} is not due yet"));
    }
    match async { Drand::new(url, chain)?.pulse(round).await }.await {
        Ok(pulse) => of_heartwood(report.confirm_beacon(&pulse).map(|()| report)),
        Err(error) => unconfirmed(error.to_string()),
    }
}
