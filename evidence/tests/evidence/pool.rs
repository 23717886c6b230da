use std::collections::BTreeSet;

use earnest_evidence::{
    audit::InvalidAudit,
    beacon::Chain,
    grader::Grader,
    item::Item,
    pool::{Pool, Proof, Schedule, nonce},
};
use earnest_llm::Call;
use earnest_signed::{B256, digest::sha256};

use crate::beacon::quicknet_pulse;

fn item(n: u8) -> Item {
    let call = Call::post("/v1/chat/completions", "{}");
    Item { call, answer: n.to_string(), grader: Grader::Number, salt: B256::repeat_byte(n) }
}

fn pool(size: u8) -> Pool {
    Pool::new((0..size).map(item).collect()).unwrap()
}

fn schedule(root: B256, size: u32) -> Result<Schedule, InvalidAudit> {
    Schedule::new(root, size, &Chain::quicknet().verify(1000, &quicknet_pulse()).unwrap())
}

#[test]
fn the_root_is_rfc_6962s() {
    let leaf = |n| sha256([&[0][..], &item(n).leaf()].concat());
    let node = |left: B256, right: B256| sha256([&[1][..], &left[..], &right[..]].concat());
    assert_eq!(pool(3).root(), node(node(leaf(0), leaf(1)), leaf(2)));
}

#[test]
fn a_proof_binds_item_index_and_root() {
    for size in 2..10 {
        let (pool, other_root) = (pool(size), pool(size + 1).root());
        let (root, size) = (pool.root(), pool.len());
        for (index, held) in (0..).zip(pool.items()) {
            let proof = pool.prove(index).unwrap();
            for claimed in 0..=size {
                assert_eq!(proof.proves(held, claimed, root, size), claimed == index);
            }
            assert!(!proof.proves(&item(99), index, root, size));
            assert!(!proof.proves(held, index, other_root, size));
            assert!(!Proof(proof.0[1..].to_vec()).proves(held, index, root, size));
        }
        assert_eq!(pool.prove(size), None);
    }
}

#[test]
fn sizes_outside_the_limits_are_refused() {
    assert_eq!(Pool::new(vec![item(0)]).unwrap_err(), InvalidAudit::PoolSize(1));
    let too_large = InvalidAudit::PoolSize(u32::MAX as usize);
    assert_eq!(schedule(B256::ZERO, u32::MAX).unwrap_err(), too_large);
}

#[test]
fn screen_and_audit_read_one_permutation_from_opposite_ends() {
    let ordered = schedule(B256::ZERO, 50).unwrap();
    let front: Vec<_> = (1..=50).map(|position| ordered.screen(position).unwrap()).collect();
    let back: Vec<_> = (1..=50).rev().map(|t| ordered.audit(t).unwrap()).collect();
    assert_eq!(front, back);
    assert_eq!(BTreeSet::from_iter(front.clone()), (0..50).collect());
    for outside in [0, 51] {
        assert_eq!((ordered.screen(outside), ordered.audit(outside)), (None, None));
    }

    let other = schedule(B256::repeat_byte(1), 50).unwrap();
    assert_ne!(front, Vec::from_iter((1..=50).map_while(|position| other.screen(position))));
}

#[test]
fn a_nonce_depends_on_salt_and_index() {
    let nonces = [nonce(&item(1), 0), nonce(&item(1), 1), nonce(&item(2), 0)];
    assert_eq!(BTreeSet::from(nonces).len(), 3);
}
