//! From steps to whole legs, and back.

use std::collections::BTreeMap;

use bytes::Bytes;
use earnest_leg::{Leg, Opening, SignedSeal};

use super::{DeliveryStep, Malformed};
use crate::{Legs, Nested};

/// Joins steps into whole legs, whether or not they are valid.
#[derive(Debug, Default)]
pub struct Assembly {
    legs: BTreeMap<String, Pieces>,
    purchases: BTreeMap<String, Nested>,
}

#[derive(Debug)]
struct Pieces {
    opening: Opening,
    client: Vec<Bytes>,
    server: Vec<u8>,
    seal: Option<SignedSeal>,
}

impl Assembly {
    /// Adds a step.
    pub fn push(&mut self, step: &DeliveryStep) -> Result<(), Malformed> {
        match step {
            DeliveryStep::Open(node, opening) if !self.legs.contains_key(node) => {
                let opening = Opening::clone(opening);
                self.legs.insert(
                    node.clone(),
                    Pieces { opening, client: Vec::new(), server: Vec::new(), seal: None },
                );
            }
            DeliveryStep::Purchase(node, nested) if !self.purchases.contains_key(node) => {
                self.purchases.insert(node.clone(), Nested::clone(nested));
            }
            DeliveryStep::Open(node, _) | DeliveryStep::Purchase(node, _) => {
                return Err(Malformed::Sequence(node.clone()));
            }
            DeliveryStep::Burst(node, burst) => {
                let pieces =
                    self.legs.get_mut(node).ok_or_else(|| Malformed::Sequence(node.clone()))?;
                pieces.client.extend((!burst.client.is_empty()).then(|| burst.client.clone()));
                pieces.server.extend_from_slice(&burst.server);
                pieces.seal = Some(burst.seal.clone());
            }
        }
        Ok(())
    }

    /// The legs so far. One with no burst is left out.
    pub fn into_legs(self) -> Legs {
        let legs =
            self.legs.into_iter().filter_map(|(node, Pieces { opening, client, server, seal })| {
                // The request is most of a large leg, and usually comes in one burst that need not be copied.
                let client =
                    if let [whole] = &client[..] { whole.clone() } else { client.concat().into() };
                Some((node, Leg { opening, client, server: server.into(), seal: seal? }))
            });
        let mut legs: Legs = legs.collect();
        legs.purchases = self.purchases;
        legs
    }
}

/// The steps that deliver whole legs.
pub fn steps(legs: &Legs) -> impl Iterator<Item = DeliveryStep> {
    let purchases = legs.purchases.iter();
    let purchases =
        purchases.map(|(node, it)| DeliveryStep::Purchase(node.clone(), it.clone().into()));
    legs.iter().flat_map(|(node, leg)| leg_steps(node, leg)).chain(purchases)
}

pub(crate) fn leg_steps(node: &str, leg: &Leg) -> [DeliveryStep; 2] {
    [
        DeliveryStep::Open(node.into(), leg.opening.clone().into()),
        DeliveryStep::Burst(node.into(), leg.to_burst().into()),
    ]
}
