use super::*;

fn deficit(challenges: u32) -> [Effect; 3] {
    let detail =
        format!("after {challenges} challenges, the pass rate is below what the seller promised");
    [Effect::Stop(Stop::effort(detail)), Effect::Book(Entry::Faulted), CLOSING]
}

#[test]
fn only_requests_and_challenges_of_an_audited_deal_are_held() {
    for (mut life, wanted, grade, held) in [
        (unaudited(), Wanted::Request, None, 0),
        (unaudited(), Wanted::Calibration, None, 0),
        (audited(), Wanted::Request, None, PRICE),
        (audited(), Wanted::Audit, Some(Outcome::Pass), PRICE),
    ] {
        assert_eq!(
            (buy(&mut life, wanted, grade), life.account.held()),
            (vec![], held),
            "{wanted:?}"
        );
    }
}

#[test]
fn a_release_counts_once_it_is_booked_and_orders_wait_for_that() {
    let mut life = audited();
    life.handle(Event::ReleaseDelivered(life.account.released), NOW);
    let effects = challenge_until_effect(&mut life, Outcome::Pass);
    let billed = life.account.billed;
    assert_eq!(effects, [Effect::Release(billed), Effect::ClearStrikes]);
    assert_eq!((life.undelivered_release(), life.room(CAP, NOW)), (None, Room::Busy));

    life.handle(Event::Booked(Entry::Released(billed)), NOW);
    assert_eq!((life.undelivered_release(), life.room(CAP, NOW)), (Some(billed), Room::Free));
    life.handle(Event::ReleaseDelivered(billed), NOW);
    assert_eq!(life.undelivered_release(), None);
}

#[test]
fn failures_end_in_one_accusation_and_nothing_is_released_after_a_bad_receipt() {
    let mut life = audited();
    let late = life.begin(Wanted::Request, PRICE);
    assert_eq!(challenge_until_effect(&mut life, Outcome::Fail), deficit(9));
    assert_eq!(life.handle(answered(&life, &late, PRICE, None), NOW), []);

    let mut life = audited();
    let tickets = [(); 20].map(|()| life.begin(Wanted::Audit, PRICE));
    let accused = [Effect::Stop(bad_receipt()), Effect::Book(Entry::Faulted), CLOSING];
    assert_eq!(life.handle(Event::Defrauded(bad_receipt()), NOW), accused);
    for ticket in tickets {
        assert_eq!(life.handle(answered(&life, &ticket, PRICE, Some(Outcome::Pass)), NOW), []);
    }
    assert!(life.auditor.evidence().unwrap().releases > 0);
}

#[test]
fn a_challenge_that_stalls_holds_up_no_later_one_and_is_graded_once() {
    let mut life = audited();
    let silent = life.begin(Wanted::Audit, PRICE);
    for _ in 0..12 {
        assert_eq!(buy(&mut life, Wanted::Audit, Some(Outcome::Pass)), []);
    }
    let billed = life.account.billed;
    assert_eq!(life.handle(stalled(&silent), NOW), [Effect::Release(billed), Effect::ClearStrikes]);
    let before = life.auditor.evidence();
    life.handle(answered(&life, &silent, PRICE, Some(Outcome::Fail)), NOW);
    assert_eq!(life.auditor.evidence(), before);
}

#[test]
fn a_restart_acts_on_a_deficit_only_if_the_books_do_not_have_it() {
    for (fault, effects) in [
        (Fault::None, deficit(9).to_vec()),
        (Fault::Standing, vec![CLOSING]),
        (Fault::Dismissed, vec![CLOSING]),
    ] {
        let mut life = audited();
        (1..=9).for_each(|t| life.auditor.restore(Purpose::Audit(t), Some(Outcome::Fail)));
        life.account.fault = fault;
        assert_eq!(life.handle(Event::Resumed, NOW), effects, "{fault:?}");
    }
}

#[test]
fn an_early_end_is_a_strike_only_if_the_premium_bought_nothing() {
    let after = |mut life: Life, change: fn(&mut Life)| {
        change(&mut life);
        life
    };
    let holding = |requests| {
        let mut life = audited();
        (0..requests).for_each(|_| drop(buy(&mut life, Wanted::Request, None)));
        life
    };
    let (cut, closed) =
        (Event::CutShort("why".into()), ChainView { deal: on_chain(Phase::Closing), time: 0 });
    for (mut life, event, strike) in [
        (audited(), cut.clone(), Some("why")),
        (new_audited(), cut.clone(), Some("why")),
        (audited(), Event::ChainSeen(closed), Some("the deal was closed on chain")),
        (holding(51), Event::Filled, Some("$0.00051 was held")),
        (holding(50), Event::Filled, None),
        (audited(), Event::Retired, None),
        (unaudited(), cut.clone(), None),
        (after(audited(), |life| drop(life.handle(Event::Retired, NOW))), cut.clone(), None),
        (
            after(audited(), |life| drop(challenge_until_effect(life, Outcome::Pass))),
            cut.clone(),
            None,
        ),
    ] {
        let given = life.handle(event.clone(), NOW).into_iter().find_map(|effect| match effect {
            Effect::Strike(reason) => Some(reason),
            _ => None,
        });
        assert_eq!((given.as_deref(), life.account.stage), (strike, Stage::Closing), "{event:?}");
    }
}

#[test]
fn a_screen_that_is_lost_says_whether_to_silence_or_to_wrong_answers() {
    for (grade, lost) in [
        (Outcome::Fail, ScreenProgress::Failed { items: 10, wrong: 10 }),
        (Outcome::Missing, ScreenProgress::Unanswered { items: 10, missing: 10 }),
    ] {
        let mut life = new_audited();
        life.handle(beacon(), NOW);
        (0..10).for_each(|_| drop(buy(&mut life, Wanted::Screen, Some(grade))));
        assert_eq!(life.auditor.screen(), Some((lost, PRICE)));
    }
}

#[test]
fn a_pool_is_renewed_when_it_runs_low_or_stops_looking_like_the_requests() {
    let mut life = audited();
    let screened = life.auditor.evidence().unwrap().screened;
    for left in (0..POOL_SIZE - screened).rev() {
        let ticket = life.begin(Wanted::Audit, PRICE);
        life.handle(Event::Unanswered { number: ticket.number, purpose: ticket.purpose }, NOW);
        assert_eq!(life.nears_its_end(NOW), left < POOL_SIZE / 10, "{left}");
        assert_eq!(life.room(PRICE, NOW) == Room::Over, left == 0, "{left}");
    }

    let paid_its_way = 20 * u64::from(screened) + 1;
    for (requests, shapes, renews) in [
        (paid_its_way, &[1; 8][..], true),
        (paid_its_way - 1, &[1; 8], false),
        (paid_its_way, &[1, 1, 1, 1, 0, 1, 1, 1, 1], false),
    ] {
        let mut life = audited();
        life.account.requests = requests;
        shapes
            .iter()
            .for_each(|&shape| drop(life.handle(Event::ChallengedBefore([shape; 32]), NOW)));
        assert_eq!(life.nears_its_end(NOW), renews, "{requests} {shapes:?}");
    }
}
