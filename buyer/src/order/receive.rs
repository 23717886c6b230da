//! Reading a delivery, and checking it as it arrives.

use std::time::Duration;

use earnest_harness::{
    Blame, Check, Failure, Inspection, Purchase, Verified,
    delivery::{Assembly, Decoder, Frame, Unpriced},
    verify,
};
use reqwest::Response;

use super::Placed;
use crate::{Error, error::unreachable, reply::Outlet};

/// How a delivery ended.
pub(super) enum Received {
    /// With a receipt that passes.
    Sold(Box<Purchase>, Verified),
    /// With a receipt that fails, and that the seller signed for exactly this evidence.
    Fraud(Box<Purchase>, Failure),
    /// With a receipt that is not for what was delivered, and so proves nothing.
    Unbound(Failure),
    /// With an error that costs nothing.
    Unpriced(Error),
    /// Early.
    Broken(Error),
}

/// Reads on after a failed check, since the receipt that follows is what proves the fraud.
pub(super) async fn receive(
    placed: &Placed,
    mut response: Response,
    outlet: &mut Outlet,
) -> Received {
    let Placed { deal, order, request, .. } = placed;
    let (manifest, first_try) = (&deal.manifest, !outlet.has_begun());
    let digest = order.digest(manifest.domain());
    let mut inspection =
        Inspection::new(manifest, &request.call, request.quote.clone(), &order.message, digest);
    let (mut decoder, mut assembly) = (Decoder::default(), Assembly::default());

    let receipt = loop {
        let frame = match next_frame(&mut response, &mut decoder).await {
            Ok(frame) => frame,
            Err(error) => return Received::Broken(inspection.err().map_or(error, Error::from)),
        };
        let step = match frame {
            Frame::Step(step) => step,
            Frame::Receipt(receipt) => break receipt,
            Frame::Unpriced(unpriced) => {
                return Received::Unpriced(cause(inspection.err(), unpriced));
            }
        };
        if let Err(error) = assembly.push(&step) {
            return Received::Broken(Failure::new(Check::Graph, error).into());
        }
        match inspection.as_mut().map(|inspection| inspection.push(&step)) {
            Ok(Ok(progress)) if first_try => outlet.stream(progress, placed.id()),
            Ok(Err(failure)) => inspection = Err(failure),
            _ => {}
        }
    };
    // Only a response that is read to its end leaves its connection for the next order.
    tokio::spawn(tokio::time::timeout(
        Duration::from_secs(1),
        async move { response.chunk().await },
    ));

    let purchase = Purchase {
        call: request.call.clone(),
        order: order.clone(),
        legs: assembly.into_legs(),
        receipt,
    };
    // A failure is taken from the very function that the notary will run.
    let concluded = inspection.ok().and_then(|inspection| inspection.conclude(manifest, &purchase));
    match concluded.map_or_else(|| verify(manifest, &purchase), Ok) {
        Ok(verified) => Received::Sold(purchase.into(), verified),
        Err(failure) if failure.blame() == Blame::Seller => {
            Received::Fraud(purchase.into(), failure)
        }
        Err(failure) => Received::Unbound(failure),
    }
}

async fn next_frame(response: &mut Response, decoder: &mut Decoder) -> Result<Frame, Error> {
    loop {
        if let Some(frame) =
            decoder.next_frame().map_err(|error| Failure::new(Check::Evidence, error))?
        {
            return Ok(frame);
        }
        match response.chunk().await.map_err(|error| unreachable("the seller", &error))? {
            Some(bytes) => decoder.extend(&bytes),
            None => {
                return Err(Error::Unreachable(
                    "the seller's delivery ended before its receipt".into(),
                ));
            }
        }
    }
}

/// What we saw fail says more than what the seller says did.
fn cause(seen: Option<Failure>, claimed: Unpriced) -> Error {
    // An upstream can break off a stream by itself, which is an outage and no fraud.
    seen.filter(|failure| failure.check != Check::Complete)
        .map_or(Error::Upstream(claimed), Error::Unverified)
}
