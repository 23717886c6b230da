//! Verifies a purchase that a seller made from another.

use std::collections::BTreeMap;

use super::{Allowance, Errand, MAX_NESTING};
use crate::{
    Answer, Check, Failure, Legs, Manifest, Nested, Purchase, SignedManifest, verify::verify_within,
};

/// The fuel for parsing one byte of a manifest.
const MANIFEST_BYTE: usize = 128;

/// The manifests of the sellers bought from so far, so that a map opens each only once.
#[derive(Default)]
pub(super) struct Suppliers(BTreeMap<String, Manifest>);

impl Suppliers {
    /// Whatever is wrong inside is the outer seller's fault, since it signed for this evidence.
    pub(super) fn verify(
        &mut self,
        outer: &Manifest,
        Errand { node, seller, call }: Errand,
        Nested { manifest, order, receipt }: Nested,
        legs: Legs,
        allowance: &mut Allowance,
    ) -> Result<Answer, Failure> {
        let manifest = self.open(outer, &seller, manifest, allowance)?;
        if order.message.request != call.digest() {
            return Err(refused("the nested order is not for this node's call, in this order"));
        }
        let nesting = allowance
            .nesting
            .checked_sub(1)
            .ok_or_else(|| refused(format!("purchases are nested more than {MAX_NESTING} deep")))?;
        let purchase = Purchase { call, order, legs, receipt };
        let verified = verify_within(&manifest, &purchase, Allowance { nesting, ..*allowance });
        let (verified, left) =
            verified.map_err(|Failure { check, node: inner, detail, .. }| {
                let failure =
                    refused(format!("the nested receipt fails its {check} check: {detail}"));
                Failure { node: inner.map(|inner| format!("{node}/{inner}")), ..failure }
            })?;
        *allowance = Allowance { nesting: allowance.nesting, ..left };
        Ok(verified.answer().clone())
    }

    fn open(
        &mut self,
        outer: &Manifest,
        seller: &str,
        signed: SignedManifest,
        allowance: &mut Allowance,
    ) -> Result<Manifest, Failure> {
        if let Some(known) = self.0.get(seller) {
            let same = *known.signed() == signed;
            return same.then(|| known.clone()).ok_or_else(|| refused("the manifests differ"));
        }
        allowance.meter.bytes(signed.text.len().saturating_mul(MANIFEST_BYTE))?;
        let manifest = Manifest::open(signed, outer.domain()).map_err(refused)?;
        outer.check_supplier(seller, &manifest)?;
        self.0.insert(seller.into(), manifest.clone());
        Ok(manifest)
    }
}

impl Manifest {
    /// Checks that `inner` is the one pinned under this name, and relies on nothing that this
    /// manifest does not. So a trust file that accepts this manifest accepts that one too.
    fn check_supplier(&self, name: &str, inner: &Self) -> Result<(), Failure> {
        let ours = self.document();
        if ours.sellers.get(name).map(|seller| seller.manifest) != Some(inner.digest()) {
            let digest = inner.digest();
            return Err(refused(format!("the nested manifest, {digest}, is not the one pinned")));
        }
        let unlisted = |what: String| {
            Err(refused(format!("the nested manifest relies on {what}, and the outer does not")))
        };
        for notary in &inner.document().notaries {
            let keys = (notary.seal_key, notary.ruling_key);
            if !ours.notaries.iter().any(|own| (own.seal_key, own.ruling_key) == keys) {
                return unlisted(format!("the notary {}", notary.ruling_key));
            }
        }
        for upstream in inner.upstreams().values() {
            if !ours.upstreams.values().any(|own| own.url == upstream.url) {
                return unlisted(format!("the upstream {}", upstream.url));
            }
        }
        if !inner.roots().iter().all(|root| self.roots().contains(root)) {
            return unlisted("a root certificate".into());
        }
        Ok(())
    }
}

fn refused(detail: impl std::fmt::Display) -> Failure {
    Failure::new(Check::Purchase, detail)
}
