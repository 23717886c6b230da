//! The evidence of one order, and the root that commits to it.

use std::{
    collections::{BTreeMap, btree_map},
    fmt,
    ops::{Deref, DerefMut},
};

use alloy_sol_types::SolStruct;
use earnest_leg::Leg;
use earnest_signed::{B256, Order, Receipt, Signed, digest};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser::SerializeMap};

use crate::{Check, Failure, SignedManifest};

/// Where a file has the nested purchases. No node has this id.
const PURCHASES: &str = "+purchases";

/// Attested calls, by node. Those of a purchase at the node `a` are here too, as `a/...`, so
/// whatever holds of every leg holds of the whole chain of sellers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Legs {
    legs: BTreeMap<String, Leg>,
    /// The rest of each nested purchase, by node.
    pub purchases: BTreeMap<String, Nested>,
}

/// A purchase from another seller, without its legs. Its call is derived from the graph.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nested {
    /// The other seller's manifest.
    pub manifest: SignedManifest,
    /// The order that it was given.
    pub order: Signed<Order>,
    /// Its receipt.
    pub receipt: Signed<Receipt>,
}

/// What a receipt commits to: every byte of its evidence, so that nobody can swap any in afterwards.
pub fn root(legs: &Legs) -> B256 {
    let root = root_of_digests(legs.iter().map(|(node, leg)| (&**node, leg.digest())));
    if legs.purchases.is_empty() {
        return root;
    }
    let purchases = legs.purchases.iter().map(|(node, nested)| nested.digest(node));
    digest::of_fields("earnest/root-with-purchases/1", [root].into_iter().chain(purchases))
}

/// The [`root`] of legs with these digests, in the order of their nodes, and no purchases.
pub(crate) fn root_of_digests<'a>(legs: impl IntoIterator<Item = (&'a str, [u8; 32])>) -> B256 {
    let fields = legs.into_iter().flat_map(|(node, leg)| [node.as_bytes().to_vec(), leg.to_vec()]);
    digest::of_fields("earnest/root/1", fields)
}

impl Legs {
    /// The evidence for a purchase node.
    pub fn of_purchase(node: &str, nested: Nested, inner: Self) -> Self {
        let within = |id: String| format!("{node}/{id}");
        let purchases = inner.purchases.into_iter().map(|(id, nested)| (within(id), nested));
        Self {
            legs: inner.legs.into_iter().map(|(id, leg)| (within(id), leg)).collect(),
            purchases: purchases.chain([(node.into(), nested)]).collect(),
        }
    }

    /// Adds other nodes' evidence.
    pub fn merge(&mut self, other: Self) {
        self.legs.extend(other.legs);
        self.purchases.extend(other.purchases);
    }

    /// Takes out what [`of_purchase`](Self::of_purchase) made.
    pub(crate) fn unnest(&mut self, node: &str) -> Option<(Nested, Self)> {
        let nested = self.purchases.remove(node)?;
        let legs = take_within(&mut self.legs, node);
        Some((nested, Self { legs, purchases: take_within(&mut self.purchases, node) }))
    }

    /// Fails if anything is left, once every node has taken its own.
    pub(crate) fn check_all_taken(&self) -> Result<(), Failure> {
        match self.legs.keys().chain(self.purchases.keys()).next() {
            Some(node) => {
                Err(Failure::new(Check::Graph, "the manifest's graph has no such leg").at(node))
            }
            None => Ok(()),
        }
    }
}

impl Nested {
    fn digest(&self, node: &str) -> B256 {
        let Self { manifest, order, receipt } = self;
        let hashes = [order.message.eip712_hash_struct(), receipt.message.eip712_hash_struct()];
        let fields = [
            node.as_bytes(),
            manifest.seller.as_slice(),
            manifest.text.as_bytes(),
            manifest.signature.as_slice(),
            hashes[0].as_slice(),
            order.signature.as_slice(),
            hashes[1].as_slice(),
            receipt.signature.as_slice(),
        ];
        digest::of_fields("earnest/nested/1", fields)
    }
}

fn take_within<T>(map: &mut BTreeMap<String, T>, node: &str) -> BTreeMap<String, T> {
    // `0` follows `/` in ASCII, so this range is every id that starts with `node/`.
    let within = map.extract_if(format!("{node}/")..format!("{node}0"), |_, _| true);
    within.map(|(id, evidence)| (id[node.len() + 1..].into(), evidence)).collect()
}

impl Deref for Legs {
    type Target = BTreeMap<String, Leg>;

    fn deref(&self) -> &Self::Target {
        &self.legs
    }
}

impl DerefMut for Legs {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.legs
    }
}

impl<const N: usize> From<[(String, Leg); N]> for Legs {
    fn from(legs: [(String, Leg); N]) -> Self {
        legs.into_iter().collect()
    }
}

impl FromIterator<(String, Leg)> for Legs {
    fn from_iter<I: IntoIterator<Item = (String, Leg)>>(legs: I) -> Self {
        Self { legs: legs.into_iter().collect(), purchases: BTreeMap::new() }
    }
}

impl<'a> IntoIterator for &'a Legs {
    type Item = (&'a String, &'a Leg);
    type IntoIter = btree_map::Iter<'a, String, Leg>;

    fn into_iter(self) -> Self::IntoIter {
        self.legs.iter()
    }
}

// By hand, since serde's `flatten` would buffer a copy of every leg.
impl Serialize for Legs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.legs.iter().try_for_each(|(node, leg)| map.serialize_entry(node, leg))?;
        if !self.purchases.is_empty() {
            map.serialize_entry(PURCHASES, &self.purchases)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Legs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ByNode;

        impl<'de> de::Visitor<'de> for ByNode {
            type Value = Legs;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Legs, A::Error> {
                let mut legs = Legs::default();
                while let Some(node) = entries.next_key::<String>()? {
                    if node == PURCHASES {
                        legs.purchases = entries.next_value()?;
                    } else {
                        legs.insert(node, entries.next_value()?);
                    }
                }
                Ok(legs)
            }
        }

        deserializer.deserialize_map(ByNode)
    }
}
