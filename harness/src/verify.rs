//! Whether a receipt is true.

use earnest_money::Usd;
use earnest_signed::B256;

use crate::{
    Answer, Check, Failure, Inspection, Manifest, Purchase, graph::Allowance, inspection::Finished,
    root,
};

/// A purchase that has passed every check.
#[derive(Clone, Debug)]
pub struct Verified {
    answer: Answer,
    receipt: B256,
}

impl Verified {
    /// What was bought.
    pub fn answer(&self) -> &Answer {
        &self.answer
    }

    /// What it costs.
    pub fn price(&self) -> u64 {
        self.answer.price
    }

    /// The receipt's digest.
    pub fn receipt(&self) -> B256 {
        self.receipt
    }
}

/// Checks a whole purchase against the manifest that it was made under.
pub fn verify(manifest: &Manifest, purchase: &Purchase) -> Result<Verified, Failure> {
    verify_within(manifest, purchase, Allowance::default()).map(|(verified, _)| verified)
}

/// Like [`verify`], on what an enclosing order has left. It returns what is left after that.
pub(crate) fn verify_within(
    manifest: &Manifest,
    purchase: &Purchase,
    allowance: Allowance,
) -> Result<(Verified, Allowance), Failure> {
    let Purchase { call, order, legs, .. } = purchase;
    let domain = manifest.domain();
    if order.message.manifest != manifest.digest() {
        return Err(Failure::new(Check::Manifest, "the order names another manifest"));
    }
    // On a stock rail there is no deal, and the seller derives the order from the buyer's payment.
    let signer = order.signer(domain);
    if signer != Some(order.message.buyer)
        && !(order.message.deal.is_zero() && signer == Some(manifest.seller()))
    {
        return Err(Failure::new(Check::Order, "the order is not signed by its buyer"));
    }
    if order.message.request != call.digest() {
        return Err(Failure::new(Check::Order, "the order names another request"));
    }
    check_receipt(manifest, purchase)?;

    let (quote, _) = manifest.price(call).map_err(|error| Failure::new(Check::Route, error))?;
    let mut inspection =
        Inspection::within(manifest, call, quote, &order.message, order.digest(domain), allowance)?;
    inspection.replay(legs.clone())?;
    let Finished { answer, left, .. } = inspection.finish_within()?;
    Ok((compare(manifest, purchase, answer)?, left.unwrap_or(allowance)))
}

impl Inspection {
    /// Passes what [`verify`] would, without opening the legs again, for a buyer that made the order
    /// itself and has pushed every step of `purchase`. If it does not, `verify` says why.
    pub(crate) fn conclude(self, manifest: &Manifest, purchase: &Purchase) -> Option<Verified> {
        let (Purchase { order, legs, receipt, .. }, domain) = (purchase, manifest.domain());
        let (due, answer) = self.receipt(order.digest(domain), legs).ok()?;
        (receipt.message == due && receipt.is_by(domain, manifest.seller()))
            .then(|| Verified { answer, receipt: receipt.digest(domain) })
    }
}

fn check_receipt(
    manifest: &Manifest,
    Purchase { order, legs, receipt, .. }: &Purchase,
) -> Result<(), Failure> {
    if !receipt.is_by(manifest.domain(), manifest.seller()) {
        return Err(Failure::new(Check::Receipt, "the receipt is not signed by the seller"));
    }
    if receipt.message.order != order.digest(manifest.domain()) {
        return Err(Failure::new(Check::Receipt, "the receipt is for another order"));
    }
    if receipt.message.root != root(legs) {
        return Err(Failure::new(
            Check::Evidence,
            "the legs are not those that the receipt commits to",
        ));
    }
    Ok(())
}

fn compare(manifest: &Manifest, purchase: &Purchase, answer: Answer) -> Result<Verified, Failure> {
    let receipt = &purchase.receipt.message;
    if receipt.output != answer.digest() {
        let route = manifest.document().route(&purchase.call.method, &purchase.call.path);
        let node = route.and_then(|route| Some(route.graph()?.output().into()));
        let failure = Failure::new(Check::Output, "the receipt's output is not what the legs give");
        return Err(Failure { node, ..failure });
    }
    if receipt.price != answer.price {
        let (charged, due) = (Usd(receipt.price), Usd(answer.price));
        return Err(Failure::new(
            Check::Price,
            format!("the receipt charges {charged} where {due} is due"),
        ));
    }
    Ok(Verified { answer, receipt: purchase.receipt.digest(manifest.domain()) })
}
