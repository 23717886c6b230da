//! Reads a delivery as its bytes arrive, and checks each step.

use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{Order, Receipt, Signed};

use super::{Assembly, Decoder, Frame, Unpriced};
use crate::{Answer, Check, Failure, Inspection, Manifest, Progress, Purchase, Verified, verify};

/// One order's delivery, so far.
///
/// It reads on after a failed check, since the receipt that follows is what proves the fraud.
pub struct DeliveryReader {
    decoder: Decoder,
    assembly: Assembly,
    inspection: Result<Inspection, Failure>,
}

/// What one frame has brought.
#[derive(Debug)]
pub enum Arrival {
    /// More of a streamed answer, which is proven. There is none from the first failed check on.
    Progress(Vec<Progress>),
    /// The end of a sale.
    Receipt(Signed<Receipt>),
    /// The end of an order that costs nothing.
    Unpriced(Unpriced),
}

impl DeliveryReader {
    /// Starts on the delivery for `order`. `quote` is the manifest's for `call`.
    pub fn new(manifest: &Manifest, call: &Call, quote: Quote, order: &Order) -> Self {
        let digest = manifest.domain().digest(order);
        Self {
            decoder: Decoder::default(),
            assembly: Assembly::default(),
            inspection: Inspection::new(manifest, call, quote, order, digest),
        }
    }

    /// Adds bytes.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.decoder.extend(bytes);
    }

    /// Reads the next frame, once all of it is here. An error means that no more can be read.
    pub fn next_arrival(&mut self) -> Result<Option<Arrival>, Failure> {
        let frame = self.decoder.next_frame();
        let step = match frame.map_err(|error| Failure::new(Check::Evidence, error))? {
            None => return Ok(None),
            Some(Frame::Receipt(receipt)) => return Ok(Some(Arrival::Receipt(receipt))),
            Some(Frame::Unpriced(unpriced)) => return Ok(Some(Arrival::Unpriced(unpriced))),
            Some(Frame::Step(step)) => step,
        };
        self.assembly.push(&step).map_err(|error| Failure::new(Check::Graph, error))?;
        let progress = match self.inspection.as_mut().map(|inspection| inspection.push(&step)) {
            Ok(Ok(progress)) => progress,
            Ok(Err(failure)) => {
                self.inspection = Err(failure);
                Vec::new()
            }
            Err(_) => Vec::new(),
        };
        Ok(Some(Arrival::Progress(progress)))
    }

    /// The first check that has failed.
    pub fn failure(&self) -> Option<&Failure> {
        self.inspection.as_ref().err()
    }

    /// The answer that the steps prove, whatever the receipt says of it.
    pub fn into_answer(self) -> Result<Answer, Failure> {
        self.inspection?.finish()
    }

    /// The whole purchase, and what [`verify`] makes of it, for the buyer that signed `order`.
    pub fn conclude(
        self,
        manifest: &Manifest,
        call: Call,
        order: Signed<Order>,
        receipt: Signed<Receipt>,
    ) -> (Purchase, Result<Verified, Failure>) {
        let purchase = Purchase { call, order, legs: self.assembly.into_legs(), receipt };
        let passed = self.inspection.ok().and_then(|steps| steps.conclude(manifest, &purchase));
        // On a failure `verify` runs in full, so that the error is the one that a notary would
        // find.
        let verified = passed.map_or_else(|| verify(manifest, &purchase), Ok);
        (purchase, verified)
    }
}
