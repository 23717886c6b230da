//! Changed legs never open to anything else, and how a leg is cut never matters.

use bytes::Bytes;
use earnest_leg::{
    Anchors, Burst, CertificateFault, Error, Event, Extent, HandshakeFault, Leg, Opener, Opening,
    Seal, SealFault, SealSigner, SignedSeal, open,
};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};

use crate::vector::Vector;

/// A trusted notary that seals whatever it is given, as the real one does for whatever a prover
/// sends.
fn notary() -> SealSigner {
    SealSigner::new(&[7; 32])
}

fn seal_over(like: &Seal, client: &[u8], server: &[u8]) -> SignedSeal {
    notary().sign(Seal { client: Extent::of(client), server: Extent::of(server), ..like.clone() })
}

fn anchors(vector: &Vector) -> Anchors {
    vector.anchors(&[notary().key()])
}

/// What a stream of bursts comes to, with the body in one piece.
fn stream(
    vector: &Vector,
    opening: &Opening,
    bursts: &[Burst],
) -> Result<(Vec<Event>, Vec<u8>), Error> {
    let mut opener = Opener::new(&anchors(vector), &vector.request, opening)?;
    let (mut others, mut body) = (Vec::new(), Vec::new());
    for burst in bursts {
        for event in opener.push(burst)? {
            match event {
                Event::Data(data) => body.extend(data),
                other => others.push(other),
            }
        }
    }
    opener.finish().map(|_| (others, body))
}

/// Cuts a leg at these offsets into each direction, which need not be the ends of records.
fn cut(leg: &Leg, offsets: impl IntoIterator<Item = (usize, usize)>) -> Vec<Burst> {
    let (mut client, mut server): (Vec<_>, Vec<_>) =
        offsets.into_iter().chain([(0, 0), (leg.client.len(), leg.server.len())]).unzip();
    client.sort_unstable();
    server.sort_unstable();
    let burst = |(client, server): (&[usize], &[usize])| Burst {
        client: leg.client.slice(client[0]..client[1]),
        server: leg.server.slice(server[0]..server[1]),
        seal: seal_over(&leg.seal.seal, &leg.client[..client[1]], &leg.server[..server[1]]),
    };
    client.windows(2).zip(server.windows(2)).map(burst).collect()
}

fn flipped(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).map(|index| {
        let mut changed = bytes.to_vec();
        changed[index] ^= 1 << (index % 8);
        changed
    })
}

#[test]
fn no_byte_of_a_leg_can_change() {
    let vector = Vector::named("plain");
    let (leg, anchors, digest) = (&vector.leg, vector.anchors(&[]), vector.leg.digest());
    let (seal, opening) = (leg.seal.to_bytes(), leg.opening.to_bytes());
    let changed = (flipped(&leg.client).map(|client| Leg { client: client.into(), ..leg.clone() }))
        .chain(flipped(&leg.server).map(|server| Leg { server: server.into(), ..leg.clone() }))
        .chain(
            flipped(&seal)
                .flat_map(|bytes| SignedSeal::from_bytes(&bytes))
                .map(|seal| Leg { seal, ..leg.clone() }),
        )
        .chain(
            flipped(&opening)
                .flat_map(|bytes| Opening::from_bytes(&bytes))
                .map(|opening| Leg { opening, ..leg.clone() }),
        );
    for changed in changed {
        let error = open(&anchors, &vector.request, &changed).unwrap_err();
        assert_eq!(error.check() == "seal", changed.opening == leg.opening, "{error}");
        assert_ne!(changed.digest(), digest);
    }
}

#[test]
fn a_hello_that_the_server_never_saw_fails_at_finished() {
    let vector = Vector::named("plain");
    let mut client = vector.leg.client.to_vec();
    client[20] ^= 1;
    let leg = Leg { client: client.into(), ..vector.leg.clone() };
    assert_eq!(stream(&vector, &leg.opening, &cut(&leg, [])), Err(HandshakeFault::Finished.into()));
}

#[test]
fn a_remembered_chain_is_still_checked_against_each_seals_time() {
    let vector = Vector::named("plain");
    let anchors = anchors(&vector);
    let opened_at = |opened_at_ms| {
        let seal = notary().sign(Seal { opened_at_ms, ..vector.leg.seal.seal.clone() });
        open(&anchors, &vector.request, &Leg { seal, ..vector.leg.clone() })
            .map(|response| response.status)
    };
    let start_of_2020 = 1_577_836_800_000;
    assert_eq!(opened_at(start_of_2020), Ok(200));
    assert_eq!(opened_at(start_of_2020 - 1), Err(CertificateFault::OutOfDate.into()));
    assert_eq!(opened_at(u64::MAX), Err(CertificateFault::OutOfDate.into()));
}

#[test]
fn bursts_must_all_be_there_in_order_and_of_one_connection() {
    let vector = Vector::named("plain");
    let outcome = |bursts: &[Burst]| stream(&vector, &vector.leg.opening, bursts).map(drop);
    let [first, second] = cut(&vector.leg, [(500, 500)]).try_into().unwrap();
    assert_eq!(outcome(&[first.clone(), second.clone()]), Ok(()));
    assert_eq!(outcome(&[]), Err(SealFault::Missing.into()));
    assert_eq!(outcome(&[second.clone(), first.clone()]), Err(SealFault::WrongBytes.into()));

    let later =
        Seal { opened_at_ms: second.seal.seal.opened_at_ms + 1, ..second.seal.seal.clone() };
    let second = Burst { seal: notary().sign(later), ..second };
    assert_eq!(outcome(&[first, second]), Err(SealFault::Discontinuous.into()));
}

#[test]
fn an_opener_that_has_failed_stays_failed() {
    let vector = Vector::named("plain");
    let mut opener = Opener::new(&anchors(&vector), &vector.request, &vector.leg.opening).unwrap();
    let mut forged = vector.leg.to_burst();
    forged.seal.seal.sealed_at_ms += 1;
    assert_eq!(opener.push(&forged), Err(SealFault::Signature.into()));
    assert_eq!(opener.push(&vector.leg.to_burst()), Err(SealFault::Signature.into()));
    assert_eq!(opener.finish(), Err(SealFault::Signature.into()));
}

#[test]
fn an_endless_handshake_is_refused() {
    let vector = Vector::named("plain");
    let record = [&[22, 3, 3, 0x40, 0][..], &[1, 0xff, 0xff, 0xff], &[0; 0x3ffc]].concat();
    let leg = Leg { client: record.repeat(5).into(), ..vector.leg.clone() };
    assert_eq!(stream(&vector, &leg.opening, &cut(&leg, [])), Err(HandshakeFault::TooLong.into()));
}

/// Replaces a few bytes of one direction with others, or drops its end.
#[derive(Clone, Debug)]
struct Edit {
    client: bool,
    at: Index,
    removed: usize,
    inserted: Vec<u8>,
}

fn edit() -> impl Strategy<Value = Edit> {
    let shape = prop_oneof![
        4 => (Just(1), prop::collection::vec(any::<u8>(), 1)),
        2 => (0..40_usize, prop::collection::vec(any::<u8>(), 0..40)),
        1 => (Just(1 << 20), Just(Vec::new())),
    ];
    (any::<(bool, Index)>(), shape).prop_map(|((client, at), (removed, inserted))| Edit {
        client,
        at,
        removed,
        inserted,
    })
}

impl Edit {
    fn apply(&self, mut leg: Leg) -> Leg {
        let bytes = if self.client { &mut leg.client } else { &mut leg.server };
        let at = self.at.index(bytes.len() + 1);
        *bytes = Bytes::from(
            [&bytes[..at], &self.inserted, bytes.get(at + self.removed..).unwrap_or_default()]
                .concat(),
        );
        leg
    }
}

static VECTORS: std::sync::LazyLock<Vec<Vector>> = std::sync::LazyLock::new(Vector::all);

proptest! {
    #![proptest_config(Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn other_bytes_under_a_good_seal_give_the_same_response_or_none(which: Index, edit in edit()) {
        let vector = which.get(&VECTORS);
        let whole = |leg: &Leg| stream(vector, &leg.opening, &cut(leg, []));
        let changed = whole(&edit.apply(vector.leg.clone()));
        if let (Ok(changed), Ok(original)) = (changed, whole(&vector.leg)) {
            prop_assert_eq!(changed, original);
        }
    }

    #[test]
    fn the_cuts_between_bursts_never_matter(
        which: Index,
        edit in prop::option::weighted(0.3, edit()),
        cuts in prop::collection::vec(any::<(Index, Index)>(), 1..8),
    ) {
        let vector = which.get(&VECTORS);
        let leg = edit.iter().fold(vector.leg.clone(), |leg, edit| edit.apply(leg));
        let (client, server) = (leg.client.len() + 1, leg.server.len() + 1);
        let offsets = cuts.iter().map(|cut| (cut.0.index(client), cut.1.index(server)));
        // A leg with two faults may show either first, so only the verdicts and the responses must
        // match.
        let outcome = |bursts: Vec<Burst>| stream(vector, &leg.opening, &bursts).ok();
        prop_assert_eq!(outcome(cut(&leg, offsets)), outcome(cut(&leg, [])));
    }
}
