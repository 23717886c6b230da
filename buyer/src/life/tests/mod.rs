//! Each table gives a deal's life some events, at times that the test chooses.

mod closing;
mod evidence;
mod orders;

use earnest_escrow::{DealState, Phase};
use earnest_evidence::{
    beacon::{Chain, Pulse},
    grader::Grader,
    item::Item,
    pool::Pool,
};
use earnest_llm::Call;
use earnest_signed::{Audit, B256};

use super::*;
use crate::{audit::ScreenProgress, config::Ratio};

const NOW: u64 = 1_000;
const OPEN_BY: u64 = 1_100;
const EXPIRY: u64 = 11_100;

const CAP: u64 = 1_000;
const DEPOSIT: u64 = 100_000;
const PREMIUM: u64 = 20;
const PRICE: u64 = 10;
const POOL_SIZE: u32 = 200;

const CLOSING: Effect = Effect::Book(Entry::Reached(Stage::Closing));

/// Round 1000 of drand's quicknet.
const SIGNATURE: &str = "b44679b9a59af2ec876b1a6b1ad52ea9b1615fc3982b19576350f93447cb1125\
                         e342b73a8dd2bacbe47e4b6b63ed5e39";

fn pool() -> Pool {
    let item = |n: u32| Item {
        call: Call::post("/", n.to_string()),
        answer: "1".into(),
        grader: Grader::Number,
        salt: B256::ZERO,
    };
    Pool::new((0..POOL_SIZE).map(item).collect()).unwrap()
}

fn terms(audit: Audit) -> Terms {
    Terms {
        buyer: Default::default(),
        seller: Default::default(),
        notaries: Vec::new(),
        manifest: B256::ZERO,
        model: "m".into(),
        deposit: DEPOSIT,
        premium: PREMIUM,
        penalty: CAP,
        trancheCap: CAP,
        openBy: OPEN_BY,
        expiry: EXPIRY,
        audit,
        salt: B256::ZERO,
    }
}

fn new_account() -> Account {
    Account { deposit: DEPOSIT, premium: PREMIUM, ..Account::default() }
}

fn new_unaudited() -> Life {
    Life::new(terms(Audit::default()), new_account(), Orders::default(), Auditor::default())
}

fn new_audited() -> Life {
    let pool = pool();
    let audit = Audit {
        poolRoot: pool.root(),
        poolSize: POOL_SIZE,
        p0: 600_000,
        p1: 200_000,
        invAlpha: 100,
        invBeta: 100,
        round: 1_000,
        ..Audit::default()
    };
    let auditor =
        Auditor::of_private_pool(audit.clone(), pool, Some([0; 32]), PRICE, Ratio(40_000));
    Life::new(terms(audit), new_account(), Orders::default(), auditor)
}

fn beacon() -> Event {
    let pulse = Pulse::new(1_000, hex::decode(SIGNATURE).unwrap(), Vec::new());
    let randomness = Chain::quicknet().verify(1_000, &pulse).unwrap();
    Event::BeaconCame(pulse, randomness)
}

/// An unaudited deal that takes requests.
fn unaudited() -> Life {
    let mut life = new_unaudited();
    life.handle(Event::Opened, NOW);
    life
}

/// An audited deal whose seller has passed the screen.
fn audited() -> Life {
    let mut life = new_audited();
    life.handle(Event::Opened, NOW);
    life.handle(beacon(), NOW);
    while matches!(life.auditor().screen(), Some((ScreenProgress::Undecided { .. }, _))) {
        buy(&mut life, Wanted::Screen, Some(Outcome::Pass));
    }
    life.handle(Event::Screened, NOW);
    life
}

fn answered(life: &Life, ticket: &Ticket, price: u64, grade: Option<Outcome>) -> Event {
    Event::Answered {
        number: ticket.number,
        sale: life.sale(ticket.purpose, price, ticket.max_price),
        grade,
    }
}

fn stalled(ticket: &Ticket) -> Event {
    Event::Stalled { number: ticket.number, purpose: ticket.purpose }
}

/// Places an order, and has it answered.
fn buy(life: &mut Life, wanted: Wanted, grade: Option<Outcome>) -> Vec<Effect> {
    assert_eq!(life.room(PRICE, NOW), Room::Free);
    let ticket = life.begin(wanted, PRICE);
    life.handle(answered(life, &ticket, PRICE, grade), NOW)
}

/// Asks challenges that all get `grade`, until something comes of them.
fn challenge_until_effect(life: &mut Life, grade: Outcome) -> Vec<Effect> {
    let mut effects = std::iter::repeat_with(|| buy(life, Wanted::Audit, Some(grade)));
    effects.find(|effects| !effects.is_empty()).unwrap()
}

fn on_chain(phase: Phase) -> DealState {
    DealState { phase, deposit: DEPOSIT, ..DealState::default() }
}

fn bad_receipt() -> Stop {
    Stop { check: "price".into(), detail: "too dear".into() }
}
