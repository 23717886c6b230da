//! Sellers that cheat. The product's own processes have no such switch.

mod forger;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use earnest_buyer::State;

pub(crate) use self::forger::Forger;
use crate::{Client, model::Effort};

/// A way for the seller to cheat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Cheat {
    /// Deliver other response bytes than the upstream sent
    Substitute,
    /// Send the upstream another request, for a cheaper model
    SwapModel,
    /// Deliver an earlier order's leg
    Replay,
    /// Charge more than the manifest's price
    Overcharge,
    /// Be honest through the screen, then spend no effort
    Skim,
    /// Spend no effort from the start
    SkimAlways,
    /// Skim, with wrong answers of normal length and usage
    SkimPadded,
    /// Skim on half of the requests
    Dilute,
    /// Leave out one of a harness's legs
    SkipStep,
    /// Sign for another verdict than a harness's transform gives
    TamperTransform,
    /// Pass off one tool call's result as another's
    FabricateTool,
}

/// Says when the cheating begins: once the buyer is past its screen, unless it is being held back.
#[derive(Clone)]
pub(crate) struct Trigger {
    buyer: Client,
    held: Arc<AtomicBool>,
    fired: Arc<AtomicBool>,
}

impl Cheat {
    /// Whether it withholds compute at the upstream. The others forge the receipt.
    pub(crate) fn is_skimming(self) -> bool {
        matches!(self, Self::Skim | Self::SkimAlways | Self::SkimPadded | Self::Dilute)
    }

    /// Whether it is a cheat on a route that has nodes.
    pub fn needs_harness(self) -> bool {
        matches!(self, Self::SkipStep | Self::TamperTransform | Self::FabricateTool)
    }

    /// The effort that the provider spends on its next call.
    pub(crate) async fn effort(self, trigger: &Trigger) -> Effort {
        match self {
            Self::SkimAlways => Effort::Skim,
            _ if !self.is_skimming() || !trigger.has_fired().await => Effort::Full,
            Self::SkimPadded => Effort::SkimPadded,
            Self::Dilute if rand::random() => Effort::Full,
            _ => Effort::Skim,
        }
    }
}

impl Trigger {
    pub(crate) fn new(buyer: Client) -> Self {
        Self { buyer, held: Arc::default(), fired: Arc::default() }
    }

    pub(crate) fn hold(&self, held: bool) {
        self.held.store(held, Ordering::Relaxed);
    }

    /// A real seller would have to guess when the screen ends. This one is told.
    pub(crate) async fn has_fired(&self) -> bool {
        if !self.fired.load(Ordering::Relaxed)
            && !self.held.load(Ordering::Relaxed)
            && self.buyer.status().await.is_ok_and(|status| status.state == State::Buying)
        {
            self.fired.store(true, Ordering::Relaxed);
        }
        self.fired.load(Ordering::Relaxed)
    }
}
