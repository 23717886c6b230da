use super::*;

const WINDOW_ENDS: u64 = 5_000;

fn seen(phase: Phase, time: u64) -> ChainView {
    ChainView { deal: DealState { window_ends: WINDOW_ENDS, ..on_chain(phase) }, time }
}

/// An unaudited deal that bought one answer and is closing, after `events` about a second order.
fn closing(events: Option<fn(&Ticket) -> Vec<Event>>) -> Life {
    let mut life = unaudited();
    buy(&mut life, Wanted::Request, None);
    life.handle(Event::ReleaseDelivered(PRICE), NOW);
    let events = events.map(|events| events(&life.begin(Wanted::Request, PRICE)));
    for event in events.into_iter().flatten().chain([Event::Retired]) {
        life.handle(event, NOW);
    }
    life
}

fn idle() -> Life {
    closing(None)
}

fn busy() -> Life {
    closing(Some(|_| Vec::new()))
}

fn in_doubt() -> Life {
    closing(Some(|ticket| vec![stalled(ticket)]))
}

fn defrauded() -> Life {
    closing(Some(|ticket| vec![Event::Defrauded(bad_receipt()), stalled(ticket)]))
}

fn owing_a_release() -> Life {
    Life { release_delivered: 0, ..idle() }
}

#[test]
fn the_chain_says_what_a_closing_deal_does_next() {
    use {Chore::*, Phase::*};
    let ruled =
        |view: ChainView| ChainView { deal: DealState { faulted: true, ..view.deal }, ..view };
    let (open, in_window, after_window) =
        (seen(Open, NOW), seen(Closing, WINDOW_ENDS - 1), seen(Closing, WINDOW_ENDS));
    let settled = seen(Settled, WINDOW_ENDS);
    for (row, (mut life, view, chores)) in [
        (unaudited(), open, vec![]),
        (idle(), open, vec![Close { total: Some(PRICE) }]),
        (busy(), open, vec![]),
        (in_doubt(), open, vec![Close { total: None }]),
        (owing_a_release(), open, vec![DeliverRelease, Close { total: Some(PRICE) }]),
        (owing_a_release(), in_window, vec![DeliverRelease]),
        (owing_a_release(), after_window, vec![Settle]),
        (busy(), after_window, vec![Settle]),
        (defrauded(), open, vec![Dispute(open)]),
        (defrauded(), in_window, vec![Dispute(in_window)]),
        (defrauded(), ruled(in_window), vec![]),
        (defrauded(), after_window, vec![Settle]),
        (defrauded(), settled, vec![Withdraw(settled.deal)]),
        // A node that lags cannot undo a deal that has had an order.
        (idle(), seen(Unopened, EXPIRY), vec![]),
    ]
    .into_iter()
    .enumerate()
    {
        let expected: Vec<_> = chores.into_iter().map(Effect::Do).collect();
        assert_eq!(life.handle(Event::ChainSeen(view), NOW), expected, "row {row}");
    }
}

#[test]
fn a_dispute_that_nobody_hears_starts_no_window_before_expiry() {
    for (time, effects) in
        [(EXPIRY, vec![]), (EXPIRY + 1, vec![Effect::Do(Chore::Close { total: None })])]
    {
        assert_eq!(
            defrauded().handle(Event::DisputeUnheard(seen(Phase::Open, time)), time),
            effects
        );
    }
}

#[test]
fn a_lost_dispute_is_booked_and_not_brought_again() {
    let mut life = audited();
    challenge_until_effect(&mut life, Outcome::Fail);
    life.handle(Event::ReleaseDelivered(life.account.released), NOW);
    let lost = [Effect::Book(Entry::Dismissed), Effect::Do(Chore::ReadChain)];
    assert_eq!(life.handle(Event::DisputeLost, NOW), lost);

    assert_eq!(life.handle(Event::Resumed, NOW), []);
    let close = Effect::Do(Chore::Close { total: Some(life.account.billed) });
    assert_eq!(life.handle(Event::ChainSeen(seen(Phase::Open, NOW)), NOW), [close]);
}

#[test]
fn terms_that_never_reached_the_chain_cost_nothing() {
    let mut life = new_audited();
    life.handle(Event::Retired, NOW);
    for (time, effects, spent) in
        [(OPEN_BY + 30, vec![], PREMIUM), (OPEN_BY + 31, vec![Effect::Book(Entry::Lapsed)], 0)]
    {
        assert_eq!(life.handle(Event::ChainSeen(seen(Phase::Unopened, time)), time), effects);
        assert_eq!(life.share(), Share::spent(spent));
    }
    assert_eq!(life.handle(Event::Tick, EXPIRY), []);
}

#[test]
fn collecting_for_a_withheld_answer_stops_a_buyer_that_was_there_to_ask_for_it() {
    for (attended, paid, withheld) in [
        (true, PRICE, None),
        (true, PRICE + 7, Some("$0.000007")),
        (false, 2 * PRICE, None),
        (false, 2 * PRICE + 1, Some("$0.000001")),
    ] {
        let mut life = in_doubt();
        if attended {
            life.handle(Event::ChainSeen(seen(Phase::Closing, WINDOW_ENDS - 1)), NOW);
        }
        let detail =
            |amount| format!("the seller collected {amount} for answers that it never delivered");
        let stop = withheld.map(|amount| Effect::Stop(Stop::delivery(detail(amount))));
        let expected = Vec::from_iter(
            stop.into_iter().chain([Effect::Book(Entry::Settled { paid, slashed: 0 })]),
        );
        let chain = DealState { paid, ..on_chain(Phase::Settled) };
        assert_eq!(life.handle(Event::Withdrawn(chain), NOW), expected, "{attended} {paid}");
        assert_eq!(life.share(), Share::spent(PREMIUM + paid));
    }
}
