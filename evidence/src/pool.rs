//! A pool is the list of items that a deal commits to. Its schedule is the order they are used in.

use std::fmt;

use ct_merkle::{InclusionProof, RootHash, mem_backed_tree::MemoryBackedTree};
use earnest_signed::{B256, digest};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::{
    audit::{InvalidAudit, validate_pool_size},
    beacon::Randomness,
    item::Item,
    shuffle,
};

/// Items under an RFC 6962 Merkle tree, so that a dispute can reveal some and keep the rest.
#[derive(Clone)]
pub struct Pool {
    items: Vec<Item>,
    tree: MemoryBackedTree<Sha256, [u8; 32]>,
}

/// An RFC 6962 audit path, from the leaf upward.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof(pub Vec<B256>);

/// A pool's indexes in the beacon's order. The screen reads from the front and the audit from the
/// back, so the length of the screen has no say in what the audit draws.
#[derive(Clone)]
pub struct Schedule(Vec<u32>);

impl Pool {
    /// Commits to between 2 and [`MAX_POOL_SIZE`](crate::audit::MAX_POOL_SIZE) items.
    pub fn new(items: Vec<Item>) -> Result<Self, InvalidAudit> {
        validate_pool_size(items.len())?;
        let mut tree = MemoryBackedTree::new();
        items.iter().for_each(|item| tree.push(item.leaf()));
        Ok(Self { items, tree })
    }

    /// The terms' `poolRoot`.
    pub fn root(&self) -> B256 {
        B256::from_slice(self.tree.root().as_bytes())
    }

    /// The terms' `poolSize`.
    #[expect(clippy::len_without_is_empty, reason = "a pool is never empty")]
    pub fn len(&self) -> u32 {
        self.items.len() as u32
    }

    /// Every item, by index.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The item at an index, which counts from 0.
    pub fn item(&self, index: u32) -> Option<&Item> {
        self.items.get(index as usize)
    }

    /// The proof that the item at an index is in this pool.
    pub fn prove(&self, index: u32) -> Option<Proof> {
        self.item(index)?;
        let path = self.tree.prove_inclusion(index as usize);
        Some(Proof(path.as_bytes().chunks(32).map(B256::from_slice).collect()))
    }
}

impl Proof {
    /// Whether `item` is at `index` in the pool with this root and size.
    pub fn proves(&self, item: &Item, index: u32, root: B256, size: u32) -> bool {
        let path = InclusionProof::from_bytes(self.0.iter().flat_map(|hash| hash.0).collect());
        let root = RootHash::<Sha256>::new(root.0.into(), size.into());
        root.verify_inclusion(&item.leaf(), index.into(), &path).is_ok()
    }
}

impl Schedule {
    /// Orders the pool with this root and size.
    pub fn new(root: B256, size: u32, randomness: &Randomness) -> Result<Self, InvalidAudit> {
        validate_pool_size(size as usize)?;
        let key = shuffle::key(&format!("{root:x}"), &format!("{:x}", randomness.bytes()));
        Ok(Self(shuffle::order(&key, size)))
    }

    /// The index of the screen's item at a position, which counts from 1.
    pub fn screen(&self, position: u32) -> Option<u32> {
        self.0.get(position.checked_sub(1)? as usize).copied()
    }

    /// The index of the audit's challenge `t`, which counts from 1. The audit must stop short of
    /// the screen: `t` plus the screen's items is at most the pool's size.
    pub fn audit(&self, t: u32) -> Option<u32> {
        self.0.get(self.0.len().checked_sub(t as usize)?).copied()
    }
}

/// The nonce of the one order that counts for an item. Without the salt it looks random.
pub fn nonce(item: &Item, index: u32) -> B256 {
    digest::of_fields("earnest/nonce/1", [item.salt.as_slice(), &index.to_be_bytes()])
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("root", &self.root()).field("len", &self.len()).finish()
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule").field("len", &self.0.len()).finish()
    }
}
