//! Taking in a delivery, and passing on what it proves.

use std::time::Duration;

use earnest_harness::{
    Blame, Check, Failure, Manifest, Purchase, Verified,
    delivery::{Arrival, DeliveryReader, Unpriced},
};
use reqwest::Response;

use crate::{
    books::Placed,
    error::{Error, SellerError},
    reply::Outlet,
};

/// How a delivery ended.
pub(super) enum Received {
    /// With a receipt that passes.
    Sold(Box<Purchase>, Box<Verified>),
    /// With a receipt that fails, and that the seller signed for exactly this evidence.
    Fraud(Box<Purchase>, Failure),
    /// With a receipt that is not for what was delivered, and so proves nothing.
    Unbound(Failure),
    /// With an error that costs nothing.
    Unpriced(Error),
    /// Early.
    Broken(Error),
}

pub(super) async fn receive(
    manifest: &Manifest,
    placed: &Placed,
    mut response: Response,
    outlet: &mut Outlet,
) -> Received {
    let (Placed { order, request, .. }, first_try) = (placed, !outlet.has_begun());
    let mut reader =
        DeliveryReader::new(manifest, &request.call, request.quote.clone(), &order.message);
    let receipt = loop {
        match next_arrival(&mut response, &mut reader).await {
            Ok(Arrival::Progress(progress)) if first_try => outlet.stream(progress, placed.id()),
            Ok(Arrival::Progress(_)) => {}
            Ok(Arrival::Receipt(receipt)) => break receipt,
            Ok(Arrival::Unpriced(unpriced)) => {
                return Received::Unpriced(cause(reader.failure().cloned(), unpriced));
            }
            Err(error) => {
                return Received::Broken(reader.failure().cloned().map_or(error, Error::from));
            }
        }
    };
    // Only a response that is read to its end leaves its connection for the next order.
    tokio::spawn(tokio::time::timeout(
        Duration::from_secs(1),
        async move { response.chunk().await },
    ));

    let (purchase, verified) =
        reader.conclude(manifest, request.call.clone(), order.clone(), receipt);
    match verified {
        Ok(verified) => Received::Sold(purchase.into(), verified.into()),
        Err(failure) if failure.blame() == Blame::Seller => {
            Received::Fraud(purchase.into(), failure)
        }
        Err(failure) => Received::Unbound(failure),
    }
}

async fn next_arrival(
    response: &mut Response,
    reader: &mut DeliveryReader,
) -> Result<Arrival, Error> {
    loop {
        if let Some(arrival) = reader.next_arrival()? {
            return Ok(arrival);
        }
        match response.chunk().await.map_err(|error| SellerError::away(&error))? {
            Some(bytes) => reader.extend(&bytes),
            None => {
                let cut = "the seller's delivery ended before its receipt";
                return Err(SellerError::Garbled(cut.into()).into());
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
