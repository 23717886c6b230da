use super::*;

#[test]
fn a_deal_moves_only_forward() {
    use Stage::*;
    let reached = |stage| vec![Effect::Book(Entry::Reached(stage))];
    for (mut life, steps) in [
        (new_unaudited(), vec![(Event::Opened, reached(Active)), (Event::Opened, vec![])]),
        (
            new_audited(),
            vec![
                (Event::Opened, reached(Screening)),
                (Event::Screened, reached(Active)),
                (Event::Opened, vec![]),
                (Event::Retired, reached(Closing)),
                (Event::Retired, vec![]),
            ],
        ),
        (
            new_audited(),
            vec![
                (Event::Retired, reached(Closing)),
                (Event::Opened, vec![]),
                (Event::Screened, vec![]),
            ],
        ),
    ] {
        for (event, effects) in steps {
            assert_eq!(life.handle(event.clone(), NOW), effects, "{event:?}");
        }
    }
}

#[test]
fn the_clock_ends_a_deal_and_has_the_next_prepared_before_that() {
    let (late, last) = (EXPIRY - (EXPIRY - OPEN_BY) / 10 + 1, EXPIRY - ORDER_SECONDS / 2 - 1);
    let read = Effect::Do(Chore::ReadChain);
    for (now, room, nears_its_end, effects) in [
        (late - 1, Room::Free, false, vec![read.clone()]),
        (late, Room::Free, true, vec![read.clone()]),
        (last, Room::Free, true, vec![read.clone()]),
        (last + 1, Room::Over, true, vec![CLOSING, read.clone()]),
    ] {
        let mut life = unaudited();
        assert_eq!(
            (life.room(PRICE, now), life.nears_its_end(now)),
            (room, nears_its_end),
            "{now}"
        );
        assert_eq!(life.handle(Event::Tick, now), effects, "{now}");
    }
}

#[test]
fn only_an_unbroken_run_of_ended_orders_is_acknowledged() {
    let mut life = unaudited();
    let [first, second, third] = [(); 3].map(|()| life.begin(Wanted::Request, PRICE));
    for (event, acknowledgement) in [
        (answered(&life, &third, 3, None), (0, 0)),
        (answered(&life, &first, 1, None), (1, 1)),
        (stalled(&second), (1, 1)),
        (answered(&life, &second, 2, None), (3, 6)),
    ] {
        life.handle(event.clone(), NOW);
        assert_eq!(life.orders.acknowledgement(life.account.billed), acknowledgement, "{event:?}");
    }
    assert_eq!(life.share(), Share::spent(PREMIUM + 6));
}

#[test]
fn a_restored_deal_acknowledges_and_reserves_what_it_did_before() {
    let orders = Orders::restore(5, [(3, Slot::InFlight(PRICE)), (5, Slot::Ended(4))]);
    let account = Account { stage: Stage::Active, billed: 6, ..new_account() };
    let mut life = Life::new(terms(Audit::default()), account, orders, Auditor::default());
    assert_eq!(life.handle(Event::Resumed, NOW), []);
    assert_eq!(life.share(), Share { spent: PREMIUM + 6, reserved: PRICE, in_flight: 1 });
    let next = life.begin(Wanted::Request, PRICE);
    assert_eq!((next.number, next.acknowledgement), (6, (2, 2)));
}

#[test]
fn room_counts_what_is_held_and_what_is_in_flight() {
    let mut life = unaudited();
    life.account.deposit = CAP + 300;
    let ticket = life.begin(Wanted::Request, 400);
    let rooms = |life: &Life| [600, 601, 901].map(|max_price| life.room(max_price, NOW));
    assert_eq!(rooms(&life), [Room::Free, Room::Busy, Room::Busy]);
    for (event, room) in [
        (stalled(&ticket), [Room::Free, Room::Full, Room::Full]),
        (answered(&life, &ticket, 400, None), [Room::Free, Room::Free, Room::NoDeposit]),
        (Event::Booked(Entry::ToppedUp(DEPOSIT)), [Room::Free; 3]),
        (Event::Retired, [Room::Over; 3]),
    ] {
        life.handle(event.clone(), NOW);
        assert_eq!(rooms(&life), room, "{event:?}");
    }
}

#[test]
fn an_account_is_the_same_whatever_order_its_entries_come_in() {
    let sold = |purpose, price, is_paid_at_once| {
        Entry::Sold(Sale { purpose, price, max_price: 9, is_paid_at_once })
    };
    let mut entries = [
        Entry::Reached(Stage::Active),
        sold(Purpose::Screen(1), 2, true),
        sold(Purpose::Request, 7, false),
        sold(Purpose::Audit(1), 3, false),
        Entry::ToppedUp(2 * DEPOSIT),
        Entry::Released(9),
        Entry::Reached(Stage::Closing),
        Entry::Settled { paid: 9, slashed: 50 },
    ];
    for _ in 0..entries.len() {
        entries.rotate_left(1);
        let mut account = new_account();
        entries.into_iter().for_each(|entry| account.post(entry));
        assert_eq!(
            (account.stage, account.deposit, account.slashed),
            (Stage::Settled, 2 * DEPOSIT, 50)
        );
        assert_eq!((account.requests, account.challenges, account.spent()), (1, 2, PREMIUM + 12));
        assert_eq!((account.held(), account.released_for_work(), account.refunded()), (0, 7, 3));
    }
}
