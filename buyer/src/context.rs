//! What every part of a buyer works with.

use earnest_direct::Drand;
use earnest_escrow::Escrow;
use earnest_evidence::{calibrate::Profile, item::Item, trust::Trust};
use earnest_harness::ReceiptFile;
use earnest_service::persist;
use earnest_signed::Signer;

use crate::{
    books::Books, budget::Budget, config::Config, error::Error, reply::ReceiptId,
    retries::UnorderedTries, tasks::Tasks,
};

/// What a buyer is given besides its settings: the contents of the files that they name.
pub struct Inputs {
    /// The buyer's key.
    pub signer: Signer,
    /// What it pins.
    pub trust: Trust,
    /// Its own questions. A model that has none here gets generated ones.
    pub pool: Vec<Item>,
    /// A calibration made elsewhere.
    pub profile: Option<Profile>,
}

/// All that is the same for every seller and every deal.
pub(crate) struct Context {
    pub(crate) config: Config,
    pub(crate) inputs: Inputs,
    pub(crate) escrow: Escrow,
    pub(crate) drand: Drand,
    pub(crate) books: Books,
    pub(crate) budget: Budget,
    pub(crate) unordered: UnorderedTries,
    pub(crate) tasks: Tasks,
}

impl Context {
    /// Reaches the chain, and opens the books.
    pub(crate) async fn open(config: Config, inputs: Inputs) -> Result<Self, Error> {
        config.check()?;
        let Inputs { signer, trust, .. } = &inputs;
        let escrow = Escrow::connect(config.rpc.clone(), trust.domain.contract, signer).await?;
        if escrow.domain() != trust.domain || escrow.params().beacon != trust.beacon.hash {
            return Err(Error::Config(
                "the RPC's chain, or its escrow's beacon, is not the trust file's".into(),
            ));
        }
        let books = Books::open(&config.books).await?;
        let spent = books.accounts().await?.iter().map(|account| account.spent()).sum();
        Ok(Self {
            drand: Drand::new(&config.drand, trust.beacon.clone())?,
            budget: Budget::new(config.budget, spent),
            unordered: UnorderedTries::default(),
            tasks: Tasks::new(),
            config,
            inputs,
            escrow,
            books,
        })
    }

    /// A verified purchase, in the form that `earnest verify` reads.
    pub(crate) async fn receipt(&self, id: ReceiptId) -> Result<Option<ReceiptFile>, Error> {
        let stored = self.books.purchase(id, self.escrow.domain()).await?;
        Ok(stored.map(|(manifest, purchase)| ReceiptFile::new(&manifest, purchase)))
    }

    /// Deletes what settled deals have left in the books, unless the settings keep it.
    pub(crate) async fn forget_prompts(&self) {
        if !self.config.keep_prompts {
            persist("deleting prompts", || self.books.delete_settled_blobs()).await;
        }
    }
}
