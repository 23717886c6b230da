//! The checks on what a buyer sends that need no books: no I/O, and no clock.

#[cfg(test)]
mod tests;

use earnest_escrow::{
    DealState, Phase,
    method::{Code, Payment, Refusal},
};
use earnest_evidence::{
    audit,
    dispute::{SignedTerms, next_date_change},
};
use earnest_harness::{Manifest, Unserved};
use earnest_llm::Call;
use earnest_money::{Quote, Usd};
use earnest_signed::{Audit, Order, Terms};

/// The longest that signed terms may wait to be opened.
const MAX_OPENING_SECONDS: u64 = 15 * 60;

/// How far a buyer's clock may run ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 60;

/// Whether the seller may sign `terms`. The contract checks the premium, the beacon and its margin.
pub(crate) fn terms(manifest: &Manifest, terms: &Terms, now: u64) -> Result<(), Refusal> {
    let document = manifest.document();
    let limits = &document.limits;
    let audited = terms.audit != Audit::default();
    let latest = now + CLOCK_SKEW_SECONDS;
    let rules = [
        (terms.seller == manifest.seller(), "name this seller"),
        (terms.manifest == manifest.digest(), "name the current manifest"),
        (terms.notaries == document.ruling_keys(), "list exactly the manifest's notaries"),
        (
            document.model(&terms.model).is_some() || (terms.model.is_empty() && !audited),
            "name a model on sale",
        ),
        (terms.trancheCap <= limits.tranche.0, "keep within the manifest's tranche limit"),
        (terms.penalty <= limits.penalty.0, "keep within the manifest's penalty limit"),
        // Tying up the bond must cost a buyer as much of its own money.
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
    if let Some((_, rule)) = rules.into_iter().find(|(holds, _)| !holds) {
        return Err(Code::BadRequest.because(format!("the terms must {rule}")));
    }
    if audited {
        audit::validate(&terms.audit).map_err(|error| Code::BadRequest.because(error))?;
    }
    Ok(())
}

/// Whether the free part of the bond covers the penalty.
pub(crate) fn penalty(terms: &Terms, free_bond: u64) -> Result<(), Refusal> {
    if free_bond < terms.penalty {
        let free = Usd(free_bond);
        let detail = format!("the seller has {free} of its bond free, which is below the penalty");
        return Err(Code::BadRequest.because(detail));
    }
    Ok(())
}

/// Whether this seller and the buyer both signed the terms.
pub(crate) fn agreement(manifest: &Manifest, agreement: &SignedTerms) -> Result<(), Refusal> {
    let (domain, terms) = (manifest.domain(), &agreement.terms);
    if !domain.verifies(terms, &agreement.seller_signature, manifest.seller())
        || !domain.verifies(terms, &agreement.buyer_signature, terms.buyer)
    {
        return Err(Code::VerificationFailed.because("the terms are not signed by both sides"));
    }
    Ok(())
}

/// Whether a deal that is not in the books may be added to them.
pub(crate) fn new_deal(chain: &DealState) -> Result<(), Refusal> {
    if chain.phase == Phase::Unopened {
        return Err(Code::Unavailable.because("the seller does not see the deal on chain yet"));
    }
    // The books no longer know which of a used deal's nonces are spent, so its orders could run twice.
    if chain.phase != Phase::Open || chain.redeemed > 0 {
        return Err(Code::DealClosed.because("the deal is closing or already used"));
    }
    Ok(())
}

/// Whether a payment, whose order the deal's buyer has signed, belongs to the deal.
pub(crate) fn payment(
    manifest: &Manifest,
    terms: &Terms,
    payment: &Payment,
) -> Result<(), Refusal> {
    let order = &payment.order.message;
    if order.buyer != terms.buyer || order.manifest != terms.manifest {
        let detail = "the order's buyer or manifest is not the deal's";
        return Err(Code::VerificationFailed.because(detail));
    }
    if order.manifest != manifest.digest() {
        let detail = "the deal is for a manifest that is no longer on sale";
        return Err(Code::DealClosed.because(detail));
    }
    if let Some(release) = &payment.release
        && (release.message.deal != order.deal || !release.is_by(manifest.domain(), order.buyer))
    {
        let detail = "the release is not the buyer's for this deal";
        return Err(Code::VerificationFailed.because(detail));
    }
    Ok(())
}

/// The call's quote, if `order` pays for it within the deal's terms.
pub(crate) fn call(
    manifest: &Manifest,
    terms: &Terms,
    order: &Order,
    call: &Call,
) -> Result<Quote, Refusal> {
    if order.request != call.digest() {
        return Err(Code::VerificationFailed.because("the order is for another request"));
    }
    let quote = manifest.quote(call).map_err(|error| match error {
        Unserved::TooLarge(_) => Code::TooLarge.because(error),
        _ => Code::BadRequest.because(error),
    })?;
    if quote.model() != terms.model {
        let detail = format!("the deal is for the model {:?}", terms.model);
        return Err(Code::BadRequest.because(detail));
    }
    if order.maxPrice < quote.worst_case {
        let detail =
            format!("the order's maximum is below the worst case, {}", Usd(quote.worst_case));
        return Err(Code::PaymentInsufficient.because(detail));
    }
    if order.deadline > terms.expiry || order.settledThrough >= order.number {
        let detail = "the order outlasts its deal, or acknowledges itself";
        return Err(Code::BadRequest.because(detail));
    }
    number(order.number)?;
    Ok(quote)
}

/// Whether SQL holds an order's number exactly. A sale is found by its number when it is claimed.
pub(crate) fn number(number: u64) -> Result<(), Refusal> {
    i64::try_from(number)
        .map(drop)
        .map_err(|_| Code::BadRequest.because("the order's number is too large"))
}
