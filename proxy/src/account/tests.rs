use earnest_signed::{B256, Signature, Terms};

use super::*;

const NOW: u64 = 1_000_000;
const CAP: u64 = 100;

/// The machine checks no signature: its callers have.
fn signed<T>(message: T) -> Signed<T> {
    Signed { message, signature: Signature::ZERO }
}

fn release(total: u64) -> Signed<Release> {
    signed(Release { deal: B256::ZERO, total })
}

fn order(number: u64, (through, total): (u64, u64)) -> Signed<Order> {
    let order = Order { number, maxPrice: 10, deadline: NOW + 60, ..Order::default() };
    signed(Order { settledThrough: through, settledTotal: total, ..order })
}

/// A deal with 70 exposed: 60 billed and 30 reserved, less 20 released. It has acknowledged 40.
fn account() -> Account {
    Account {
        stage: Stage::Open,
        deposit: 1_000,
        billed: 60,
        reserved: 30,
        acknowledgement: Some(order(5, (4, 40))),
        release: Some(release(20)),
    }
}

/// An order that is admitted, until a test changes something.
struct Arrival {
    account: Account,
    order: Order,
    release: Option<u64>,
    history: History,
    now: u64,
}

type Change<T> = fn(&mut T);

/// The decision, and the account before and after it.
fn admit(change: impl FnOnce(&mut Arrival)) -> (Result<Admission, Refusal>, Account, Account) {
    let mut arrival = Arrival {
        account: account(),
        order: order(9, (4, 40)).message,
        release: None,
        history: History::default(),
        now: NOW,
    };
    change(&mut arrival);
    let payment = Payment { order: signed(arrival.order), release: arrival.release.map(release) };
    let mut after = arrival.account.clone();
    (after.admit(&payment, arrival.history, CAP, arrival.now), arrival.account, after)
}

fn copy(state: OrderState) -> History {
    History { earlier_copy: Some(state), spent: true, ..History::default() }
}

#[test]
fn each_refusal_of_an_order_has_its_reason_and_changes_nothing() {
    let spent = Code::Conflict.because("the order's number or nonce is spent");
    let closing = Code::DealClosed.because("the deal is closing");
    let late = Code::PaymentExpired.because("the order's deadline has passed, or is too near");
    let settled = Code::Conflict.because("the order's number has been acknowledged as settled");
    let untrue = Code::Conflict.because("the acknowledgement does not match the seller's books");
    let cap = Code::PaymentInsufficient.because("the order does not fit under the tranche cap");
    let deposit = Code::PaymentInsufficient.because("the order does not fit in the deposit");
    let cases: &[(Change<Arrival>, &Refusal)] = &[
        (|it| it.history.spent = true, &spent),
        (|it| it.history = copy(OrderState::Void), &spent),
        (|it| it.account.stage = Stage::Closing, &closing),
        (|it| it.account.stage = Stage::Settled, &closing),
        (
            |it| (it.history, it.account.stage) = (copy(OrderState::Failed), Stage::Closing),
            &closing,
        ),
        (|it| it.now = it.order.deadline - 29, &late),
        (|it| it.now = it.order.deadline + 1, &late),
        (|it| it.order = order(4, (3, 30)).message, &settled),
        (
            |it| (it.history, it.order) = (copy(OrderState::Failed), order(3, (0, 0)).message),
            &settled,
        ),
        (|it| it.order.settledTotal = 39, &untrue),
        (|it| it.order.settledTotal = 41, &untrue),
        (|it| (it.order.settledThrough, it.history.newly_settled) = (6, 20), &untrue),
        (|it| (it.order.settledThrough, it.history.acknowledges_running) = (6, true), &untrue),
        (|it| it.order.maxPrice = 31, &cap),
        (|it| it.order.maxPrice = u64::MAX, &cap),
        (|it| (it.order.maxPrice, it.release) = (41, Some(30)), &cap),
        (|it| it.account.deposit = 99, &deposit),
        (|it| (it.order.maxPrice, it.release) = (u64::MAX, Some(u64::MAX)), &deposit),
    ];
    for (case, &(change, refusal)) in cases.iter().enumerate() {
        let (decision, before, after) = admit(change);
        assert_eq!((decision.as_ref(), after), (Err(refusal), before), "case {case}");
    }
}

#[test]
fn an_order_at_each_limit_runs_and_reserves_its_maximum() {
    let cases: &[(Change<Arrival>, u64)] = &[
        (|_| {}, 10),
        (|it| it.history = copy(OrderState::Failed), 10),
        (|it| it.now = it.order.deadline - 30, 10),
        (|it| it.order.number = 5, 10),
        (|it| it.account.deposit = 100, 10),
        (|it| it.order.maxPrice = 0, 0),
        (|it| it.order.maxPrice = 30, 30),
        (|it| (it.order.maxPrice, it.release) = (30, Some(5)), 30),
        (|it| (it.order.maxPrice, it.release) = (40, Some(30)), 40),
    ];
    for (case, &(change, maximum)) in cases.iter().enumerate() {
        let (decision, _, after) = admit(change);
        let expected = (Ok(Admission::Run), 60, 30 + maximum);
        assert_eq!((decision, after.billed, after.reserved), expected, "case {case}");
    }
}

#[test]
fn a_repeat_is_answered_even_when_no_new_order_would_be() {
    for (state, answer) in
        [(OrderState::Sold, Admission::Sold), (OrderState::Running, Admission::Running)]
    {
        let (decision, before, after) = admit(|it| {
            (it.history, it.account.stage) = (copy(state), Stage::Closing);
            (it.now, it.release) = (2 * NOW, Some(50));
        });
        assert_eq!((decision, after), (Ok(answer), before));
    }
}

#[test]
fn only_a_later_acknowledgement_is_kept() {
    for (acknowledged, newly_settled, kept) in [
        ((3, 999), 0, order(5, (4, 40))),
        ((4, 40), 0, order(5, (4, 40))),
        ((5, 40), 0, order(9, (5, 40))),
        ((6, 60), 20, order(9, (6, 60))),
    ] {
        let (decision, _, after) = admit(|it| {
            (it.order, it.history.newly_settled) = (order(9, acknowledged).message, newly_settled);
        });
        assert_eq!((decision, after.acknowledgement), (Ok(Admission::Run), Some(kept)));
    }
}

#[test]
fn only_a_higher_release_is_kept_whether_it_comes_alone_or_with_an_order() {
    for (total, kept) in [(0, 20), (19, 20), (20, 20), (21, 21), (u64::MAX, u64::MAX)] {
        let mut alone = account();
        alone.take_release(&release(total));
        assert_eq!(alone, Account { release: Some(release(kept)), ..account() });
        assert_eq!(admit(|it| it.release = Some(total)).2.release, Some(release(kept)));
    }
}

#[test]
fn an_order_that_ends_frees_its_maximum_and_bills_its_price() {
    for (maximum, price, billed, reserved) in [(10, 10, 70, 20), (30, 7, 67, 0), (10, 0, 60, 20)] {
        let mut after = account();
        after.end_order(maximum, price);
        assert_eq!(after, Account { billed, reserved, ..account() });
    }
}

#[test]
fn an_inquiry_voids_what_is_neither_running_nor_sold() {
    use OrderState::*;
    for (known, after) in [
        (None, Ok(Void)),
        (Some(Failed), Ok(Void)),
        (Some(Void), Ok(Void)),
        (Some(Sold), Ok(Sold)),
        (Some(Running), Err(Code::Running.because("the order is still running"))),
    ] {
        assert_eq!(OrderState::after_inquiry(known), after);
    }
}

#[test]
fn the_chain_only_moves_an_account_forward() {
    for (before, phase, on_chain, stage, deposit) in [
        (Stage::Open, Phase::Unopened, 0, Stage::Open, 1_000),
        (Stage::Open, Phase::Open, 999, Stage::Open, 1_000),
        (Stage::Open, Phase::Open, 1_001, Stage::Open, 1_001),
        (Stage::Open, Phase::Closing, 1_001, Stage::Closing, 1_000),
        (Stage::Open, Phase::Settled, 1_000, Stage::Closing, 1_000),
        (Stage::Closing, Phase::Open, 1_000, Stage::Closing, 1_000),
        (Stage::Settled, Phase::Closing, 1_000, Stage::Settled, 1_000),
    ] {
        let mut after = Account { stage: before, ..account() };
        after.follow_chain(&DealState { phase, deposit: on_chain, ..DealState::default() });
        assert_eq!(after, Account { stage, deposit, ..account() }, "{before:?}, {phase:?}");
    }
}

#[test]
fn a_close_is_agreed_for_exactly_what_was_billed_once_nothing_runs() {
    let running = Err(Code::Running.because("the deal still has an order running"));
    let wrong = Err(Code::Conflict.because(format!("the seller has billed {}", Usd(60))));
    for (before, total, any_running, answer, stage) in [
        (Stage::Open, 60, true, &running, Stage::Open),
        (Stage::Open, 59, true, &running, Stage::Open),
        (Stage::Open, 59, false, &wrong, Stage::Open),
        (Stage::Open, 61, false, &wrong, Stage::Open),
        (Stage::Open, 60, false, &Ok(()), Stage::Closing),
        (Stage::Closing, 60, false, &Ok(()), Stage::Closing),
        (Stage::Settled, 60, false, &Ok(()), Stage::Settled),
    ] {
        let mut after = Account { stage: before, ..account() };
        assert_eq!(&after.agree_close(total, any_running), answer);
        assert_eq!(after, Account { stage, ..account() });
    }
}

/// An idle deal whose release is redeemed, just before it expires or its window ends.
struct Visit {
    account: Account,
    chain: DealState,
    now: Now,
    any_running: bool,
}

fn assert_duties(phase: Phase, cases: &[(Change<Visit>, &[Duty])]) {
    let terms = Terms { trancheCap: CAP, expiry: NOW, ..Terms::default() };
    for (case, (change, duties)) in cases.iter().enumerate() {
        let chain = DealState { phase, deposit: 1_000, redeemed: 20, ..DealState::default() };
        let mut visit = Visit {
            account: Account { reserved: 0, ..account() },
            chain: DealState { window_ends: NOW + 1, ..chain },
            now: Now { local: NOW, chain: NOW },
            any_running: false,
        };
        change(&mut visit);
        let Visit { account, chain, now, any_running } = visit;
        assert_eq!(account.duties(&terms, &chain, now, any_running), *duties, "case {case}");
    }
}

#[test]
fn an_open_deal_is_redeemed_by_quarters_of_the_cap_and_closed_after_expiry() {
    use Duty::*;
    assert_duties(
        Phase::Open,
        &[
            (|_| {}, &[]),
            (|it| it.account.release = None, &[]),
            (|it| it.account.release = Some(release(45)), &[]),
            (|it| it.account.release = Some(release(46)), &[Redeem(&release(46)), Withdraw]),
            (|it| (it.account.release, it.chain.deposit) = (Some(release(900)), 45), &[]),
            (|it| it.now.local += 1, &[RequestClose]),
            (|it| it.now.chain += 1, &[]),
            (|it| (it.now.local, it.account.reserved) = (NOW + 1, 1), &[]),
            (
                |it| (it.now.local, it.account.release) = (NOW + 1, Some(release(46))),
                &[Redeem(&release(46)), Withdraw, RequestClose],
            ),
        ],
    );
}

#[test]
fn a_closing_deal_is_redeemed_and_proved_before_it_is_settled() {
    use Duty::*;
    let acknowledgement = order(5, (4, 40));
    let (word, rest) = (Acknowledge(&acknowledgement), ClaimByRuling { proved: 40 });
    assert_duties(
        Phase::Closing,
        &[
            (|_| {}, &[word, rest]),
            (|it| it.account.billed = 40, &[word]),
            (|it| it.account.acknowledgement = None, &[ClaimByRuling { proved: 20 }]),
            (|it| it.chain.owed = 39, &[word, rest]),
            (|it| it.chain.owed = 40, &[rest]),
            (|it| it.chain.owed = 59, &[ClaimByRuling { proved: 59 }]),
            (|it| it.chain.owed = 60, &[]),
            (|it| it.chain.redeemed = 60, &[]),
            (|it| it.account.release = Some(release(60)), &[Redeem(&release(60))]),
            (|it| it.chain.faulted = true, &[]),
            (|it| (it.chain.faulted, it.chain.redeemed) = (true, 19), &[Redeem(&release(20))]),
            (|it| (it.chain.faulted, it.now.chain) = (true, NOW + 1), &[Settle]),
            (|it| it.now.local += 1, &[word, rest]),
            (|it| (it.now.chain, it.account.reserved) = (NOW + 1, 1), &[word, rest]),
            (
                |it| (it.now.chain, it.chain.redeemed) = (NOW + 1, 19),
                &[Redeem(&release(20)), word, rest, Settle],
            ),
        ],
    );
}

#[test]
fn a_settled_deal_is_archived_once_nothing_runs_and_an_unseen_one_waits() {
    let archived: &[Duty] = &[Duty::Withdraw, Duty::Archive];
    assert_duties(Phase::Settled, &[(|_| {}, archived), (|it| it.any_running = true, &[])]);
    assert_duties(Phase::Unopened, &[(|it| it.now = Now { local: 2 * NOW, chain: 2 * NOW }, &[])]);

    let mut after = account();
    after.archive();
    assert_eq!(after, Account { stage: Stage::Settled, ..account() });
}

#[test]
fn an_unused_deal_is_closed_two_windows_after_its_last_moment_to_open() {
    assert_eq!([OfferDuty::cutoff(NOW, 60), OfferDuty::cutoff(100, 60)], [NOW - 120, 0]);
    for (is_registered, phase, now, duty) in [
        (false, Phase::Unopened, NOW, OfferDuty::Forget),
        (false, Phase::Open, NOW, OfferDuty::RequestClose),
        (false, Phase::Closing, NOW - 1, OfferDuty::Wait),
        (false, Phase::Closing, NOW, OfferDuty::Settle),
        (false, Phase::Settled, NOW, OfferDuty::Forget),
        (true, Phase::Open, NOW, OfferDuty::Forget),
        (true, Phase::Closing, NOW, OfferDuty::Forget),
    ] {
        let chain = DealState { phase, window_ends: NOW, ..DealState::default() };
        assert_eq!(OfferDuty::of(is_registered, &chain, now), duty, "{phase:?}");
    }
}
