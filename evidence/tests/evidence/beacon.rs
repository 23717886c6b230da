use alloy_primitives::hex;
use earnest_evidence::beacon::{BeaconError, Chain, Pulse};
use serde_json::json;

/// Round 1000 of quicknet.
pub fn quicknet_pulse() -> Pulse {
    let signature = hex!(
        "b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b19576350f93447cb1125"
        "e342b73a8dd2bacbe47e4b6b63ed5e39"
    );
    Pulse::new(1000, signature.into(), Vec::new())
}

/// Round 1 of the default chain, which follows its group hash.
pub fn chained_pulse() -> Pulse {
    let signature = hex!(
        "8d61d9100567de44682506aea1a7a6fa6e5491cd27a0a0ed349ef6910ac5ac20"
        "ff7bc3e09d7c046566c9f7f3c6f3b10104990e7cb424998203d8f7de586fb7fa"
        "5f60045417a432684f85093b06ca91c769f0e7ca19268375e659c2a2352b4655"
    );
    Pulse::new(1, signature.into(), Chain::default_chain().group_hash.to_vec())
}

fn published() -> [(Chain, Pulse); 2] {
    [(Chain::quicknet(), quicknet_pulse()), (Chain::default_chain(), chained_pulse())]
}

#[test]
fn published_pulses_verify() {
    for (chain, pulse) in published() {
        assert_eq!(chain.verify(pulse.round, &pulse).unwrap().bytes(), pulse.randomness);
    }
}

#[test]
fn a_pulse_counts_only_for_its_own_round_and_chain() {
    for (chain, pulse) in published() {
        let next = pulse.round + 1;
        let wrong_round = BeaconError::Round { expected: next, got: pulse.round };
        assert_eq!(chain.verify(next, &pulse), Err(wrong_round));
        assert_eq!(
            chain.verify(next, &Pulse { round: next, ..pulse }),
            Err(BeaconError::Signature)
        );
    }
    assert_eq!(Chain::quicknet().verify(1, &chained_pulse()), Err(BeaconError::Signature));
    let unlinked = Pulse { previous_signature: Vec::new(), ..chained_pulse() };
    assert_eq!(Chain::default_chain().verify(1, &unlinked), Err(BeaconError::Signature));
}

#[test]
fn a_round_has_only_one_randomness() {
    let chain = Chain::quicknet();
    let chosen = Pulse { randomness: [7; 32], ..quicknet_pulse() };
    assert_eq!(chain.verify(1000, &chosen), Err(BeaconError::Randomness));

    let point = blst::min_sig::Signature::uncompress(&quicknet_pulse().signature).unwrap();
    let uncompressed = Pulse::new(1000, point.serialize().into(), Vec::new());
    assert_eq!(chain.verify(1000, &uncompressed), Err(BeaconError::Signature));
}

#[test]
fn malformed_signatures_are_refused() {
    let mut infinity = vec![0; 48];
    infinity[0] = 0xc0;
    for signature in [Vec::new(), vec![0xff; 48], infinity] {
        let pulse = Pulse::new(1000, signature, Vec::new());
        assert_eq!(Chain::quicknet().verify(1000, &pulse), Err(BeaconError::Signature));
    }
}

#[test]
fn a_chain_cannot_borrow_another_chains_hash() {
    let stated = Chain::quicknet().hash;
    let borrowed = Chain { hash: stated, ..Chain::default_chain() };
    let computed = Chain::default_chain().hash;
    assert_eq!(
        borrowed.verify(1, &chained_pulse()),
        Err(BeaconError::ChainHash { stated, computed })
    );
}

#[test]
fn rounds_and_times_convert_both_ways() {
    let chain = Chain::quicknet();
    assert_eq!(chain.round_time(1), chain.genesis);
    assert_eq!(chain.round_time(1000), chain.genesis + 2997);
    assert_eq!(chain.round_time(u64::MAX), u64::MAX);
    assert_eq!(chain.first_round_at_or_after(0), 1);
    let rounds = [2997, 2998, 3000, 3001].map(|s| chain.first_round_at_or_after(chain.genesis + s));
    assert_eq!(rounds, [1000, 1001, 1001, 1002]);
}

#[test]
fn chains_survive_toml_and_pulses_are_drands_json() {
    for (chain, _) in published() {
        assert_eq!(toml::from_str::<Chain>(&toml::to_string(&chain).unwrap()).unwrap(), chain);
    }
    let served = json!({
        "round": 1000,
        "randomness": "fe290beca10872ef2fb164d2aa4442de4566183ec51c56ff3cd603d930e54fdd",
        "signature": hex::encode(quicknet_pulse().signature),
    });
    assert_eq!(serde_json::to_value(quicknet_pulse()).unwrap(), served);
    assert_eq!(serde_json::from_value::<Pulse>(served).unwrap(), quicknet_pulse());
}
