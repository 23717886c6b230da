//! Taking a fault to a notary, and its ruling to the contract.

use earnest_evidence::dispute::Bundle;
use earnest_notary::client::{RulingError, request_ruling};

use super::Deal;
use crate::{
    books::Change,
    error::Error,
    life::{ChainView, Event},
};

impl Deal {
    /// Gets a ruling and files it, or says why there is none.
    pub(super) async fn dispute(&self, view: ChainView) -> Result<Option<Event>, Error> {
        let Some(proof) = self.proof().await? else { return Ok(Some(Event::DisputeLost)) };
        let notaries = self.context.inputs.trust.judges_of(&self.agreed.manifest)?;
        let ruling = request_ruling(&notaries, proof).await;
        match ruling.inspect_err(|cause| tracing::error!(%cause, "no notary gave a ruling")) {
            Ok(ruling) => {
                self.context.escrow.submit_ruling(self.agreed.terms(), &ruling).await?;
                tracing::info!(
                    "the notary ruled against the seller, and the contract has the ruling"
                );
                Ok(None)
            }
            Err(RulingError::Refused(_)) => Ok(Some(Event::DisputeLost)),
            Err(RulingError::Unavailable(_)) => Ok(Some(Event::DisputeUnheard(view))),
        }
    }

    /// The bundle for a bad receipt, or else one for the deficit, which is stored too.
    async fn proof(&self) -> Result<Option<&Bundle>, Error> {
        let (books, id) = (&self.context.books, self.agreed.id);
        if let Some(bundle) = self.proof.get() {
            return Ok(Some(bundle));
        }
        if let Some(bundle) = books.dispute(id).await? {
            return Ok(Some(self.proof.get_or_init(|| bundle)));
        }
        let Some((pool, pulse)) = self.read(|life| life.auditor().exhibits()) else {
            return Ok(None);
        };
        let dossier = self.agreed.dossier(&self.context.inputs.trust.beacon, &pulse, &pool);
        match dossier.deficit(books.challenges(id, false).await?) {
            Ok(bundle) => {
                if let Err(cause) = books.change(&self.agreed, vec![Change::proof(&bundle)]).await {
                    tracing::error!(%cause, "the deficit's bundle is not stored");
                }
                Ok(Some(self.proof.get_or_init(|| bundle)))
            }
            Err(cause) => {
                tracing::error!(%cause, "no bundle can be made for the deficit");
                Ok(None)
            }
        }
    }
}
