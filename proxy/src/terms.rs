//! Which terms the seller signs.

use earnest_escrow::method::{Code, Refusal};
use earnest_evidence::{audit, dispute::next_date_change};
use earnest_money::Usd;
use earnest_service::unix_time;
use earnest_signed::{Audit, Signature, Terms};

use crate::{Proxy, books::unavailable};

/// The longest that signed terms may wait to be opened.
const MAX_OPENING_SECONDS: u64 = 15 * 60;

/// How far a buyer's clock may run ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 60;

impl Proxy {
    /// Signs terms that the seller can keep.
    pub(crate) async fn sign_terms(&self, terms: Terms) -> Result<Signature, Refusal> {
        self.vet(&terms, unix_time()).map_err(|detail| Code::BadRequest.because(detail))?;
        let free = self.escrow.bond_of(terms.seller).await.map_err(unavailable)?.free();
        if free < terms.penalty {
            let detail = format!(
                "the seller has {} of its bond free, which is below the penalty",
                Usd(free)
            );
            return Err(Code::BadRequest.because(detail));
        }
        self.books
            .add_offer(self.manifest.domain().digest(&terms), &terms)
            .await
            .map_err(unavailable)?;
        Ok(self.signer.sign(self.manifest.domain(), terms).signature)
    }

    /// The contract checks the premium, the beacon and its margin.
    fn vet(&self, terms: &Terms, now: u64) -> Result<(), String> {
        let document = self.manifest.document();
        let limits = &document.limits;
        let audited = terms.audit != Audit::default();
        let latest = now + CLOCK_SKEW_SECONDS;
        let rules = [
            (terms.seller == self.manifest.seller(), "name this seller"),
            (terms.manifest == self.manifest.digest(), "name the current manifest"),
            (terms.notaries == document.ruling_keys(), "list exactly the manifest's notaries"),
            (
                document.model(&terms.model).is_some() || (terms.model.is_empty() && !audited),
                "name a model on sale",
            ),
            (terms.trancheCap <= limits.tranche.0, "keep within the manifest's tranche limit"),
            (terms.penalty <= limits.penalty.0, "keep within the manifest's penalty limit"),
            // Otherwise anyone could tie up the whole bond for nothing.
            (terms.penalty <= terms.deposit, "have a deposit at least as large as the penalty"),
            (terms.openBy <= latest + MAX_OPENING_SECONDS, "open within 15 minutes"),
            (
                terms.expiry <= latest.saturating_add(limits.deal_seconds),
                "keep within the manifest's deal length",
            ),
            (
                !(audited && document.tells_date()) || terms.expiry < next_date_change(now),
                "end before the upstream's date changes",
            ),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(kept, _)| !kept) {
            return Err(format!("the terms must {rule}"));
        }
        if audited {
            audit::validate(&terms.audit).map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
