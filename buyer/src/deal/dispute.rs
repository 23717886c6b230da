//! Taking a fault to a notary.

use earnest_evidence::dispute::{Bundle, Dossier};
use earnest_notary::client::{RulingError, request_ruling};
use earnest_signed::{Ruling, Signed};

use super::Deal;
use crate::{Buyer, Error};

/// How a dispute stands.
pub(super) enum Dispute {
    Ruled(Signed<Ruling>),
    /// No notary could be reached.
    Unheard,
    /// A notary refused the bundle, or there is none to show.
    Lost,
}

impl Buyer {
    pub(super) async fn dispute(&self, deal: &Deal) -> Result<Dispute, Error> {
        let Some(bundle) = self.dispute_bundle(deal).await? else { return Ok(Dispute::Lost) };
        Ok(match request_ruling(&self.inputs.trust.judges_of(&deal.manifest)?, bundle).await {
            Ok(ruling) => Dispute::Ruled(ruling),
            Err(RulingError::Refused(_)) => Dispute::Lost,
            Err(RulingError::Unavailable(_)) => Dispute::Unheard,
        })
    }

    /// The bundle for a bad receipt, or else one for the deficit, which is stored too.
    async fn dispute_bundle<'a>(&self, deal: &'a Deal) -> Result<Option<&'a Bundle>, Error> {
        if let Some(bundle) = deal.dispute.get() {
            return Ok(Some(bundle));
        }
        if let Some(bundle) = self.books.dispute(deal.id).await? {
            return Ok(Some(deal.dispute.get_or_init(|| bundle)));
        }
        let Some(dossier) = self.dossier(deal) else { return Ok(None) };
        match dossier.deficit(self.books.challenges(deal.id, false).await?) {
            Ok(bundle) => {
                if let Err(cause) = self.books.fault(deal.id, Some(&bundle)).await {
                    tracing::error!(%cause, "the deficit's bundle is not stored");
                }
                Ok(Some(deal.dispute.get_or_init(|| bundle)))
            }
            Err(cause) => {
                tracing::error!(%cause, "no bundle can be made for the deficit");
                Ok(None)
            }
        }
    }

    pub(crate) fn dossier<'a>(&'a self, deal: &'a Deal) -> Option<Dossier<'a>> {
        let (pulse, pool) = (&deal.trial()?.pulse, deal.pool.as_ref()?);
        Some(Dossier {
            manifest: &deal.manifest,
            terms: &deal.signed,
            chain: &self.inputs.trust.beacon,
            pulse,
            pool,
        })
    }
}
