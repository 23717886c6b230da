//! How large a deal's sums and its pool should be.

use earnest_evidence::audit::{Bets, Finding, MILLION, Outcome};
use earnest_harness::manifest::Limits;
use earnest_money::Quote;
use earnest_signed::Audit;

/// How many times the usual spending between releases the tranche cap holds.
const CAP_MARGIN: u64 = 4;

/// A call priced by usage rarely costs more than this part of its worst case.
const USUAL_PART: u64 = 4;

/// The calls that a first deposit allows for the screen, and an unaudited deal's for everything.
const SCREEN_CALLS: u64 = 200;
const UNAUDITED_CALLS: u64 = 2_000;

pub(super) const MIN_POOL: u64 = 512;
const MAX_POOL: u64 = 8_192;
const MAX_POOL_BYTES: u64 = 64 << 20;

/// What a deal is sized for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    /// An order's maximum price.
    pub(super) max_price: u64,
    /// What an order is expected to cost.
    pub(super) usual_price: u64,
    pub(super) parallel_calls: u64,
    /// Challenges for each request, in millionths.
    pub(super) challenge_rate: u32,
    /// The most that deposit and premium may come to.
    pub(super) available: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sums {
    pub(crate) deposit: u64,
    pub(crate) premium: u64,
    pub(crate) penalty: u64,
    pub(crate) tranche_cap: u64,
}

/// Each receipt is released at once, so the cap need only bound what is in flight.
pub(super) fn unaudited(demand: Demand, limits: &Limits) -> Sums {
    let deposit = demand.max_price.saturating_mul(UNAUDITED_CALLS).min(demand.available).max(1);
    let penalty =
        demand.max_price.saturating_mul(demand.parallel_calls).min(deposit).min(limits.penalty.0);
    Sums { deposit, premium: 0, penalty, tranche_cap: deposit.min(limits.tranche.0) }
}

/// The cap holds several releases' worth of calls, so that an honest seller rarely reaches it.
pub(super) fn audited(demand: Demand, audit: &Audit, limits: &Limits) -> Sums {
    let (rate, odds) = (u64::from(demand.challenge_rate), u64::from(audit.invAlpha));
    let orders_per_release =
        (challenges_per_release(audit) * (rate + u64::from(MILLION))).checked_div(rate);
    let between_releases =
        orders_per_release.unwrap_or(u64::MAX).saturating_mul(demand.usual_price);
    let in_flight = demand.max_price.saturating_mul(demand.parallel_calls);
    // The premium on a cap and an equal penalty must fit beside a deposit of that size.
    let affordable = demand.available - (2 * demand.available).div_ceil(odds + 2);
    let wanted = between_releases.saturating_mul(CAP_MARGIN).saturating_add(in_flight);

    let tranche_cap = wanted.min(affordable).min(limits.tranche.0);
    let penalty = tranche_cap.min(limits.penalty.0);
    let premium = (tranche_cap + penalty).div_ceil(odds);
    let deposit = demand
        .usual_price
        .saturating_mul(SCREEN_CALLS)
        .saturating_add(tranche_cap.saturating_mul(4));
    Sums { deposit: deposit.min(demand.available - premium).max(1), premium, penalty, tranche_cap }
}

/// The least that is worth starting a screen with: its shortest run, one request, and the premium.
pub(super) fn least_for_audit(shortest_screen: u32, max_price: u64, usual_price: u64) -> u64 {
    let calls = usual_price.saturating_mul(shortest_screen.into()).saturating_add(max_price);
    calls.saturating_add(calls / 40).saturating_add(2)
}

/// The challenges that a release takes from a seller that passes exactly as often as it promised.
fn challenges_per_release(audit: &Audit) -> u64 {
    const GIVE_UP: u64 = 1_000;
    let Ok(mut bets) = Bets::new(audit) else { return GIVE_UP };
    let failures_by = |t: u64| t * u64::from(MILLION - audit.p0) / u64::from(MILLION);
    let outcome =
        |t| if failures_by(t) > failures_by(t - 1) { Outcome::Missing } else { Outcome::Pass };
    (1..GIVE_UP).find(|&t| bets.record(outcome(t)) == Finding::Release).unwrap_or(GIVE_UP)
}

/// Items for the screen, and for the challenges that the rest of the budget could bring.
pub(super) fn pool_size(
    budget_left: u64,
    usual_price: u64,
    challenge_rate: u32,
    item_bytes: usize,
) -> usize {
    let challenges = (budget_left / usual_price.max(1)).saturating_mul(challenge_rate.into())
        / u64::from(MILLION);
    let most = (MAX_POOL_BYTES / item_bytes.max(1) as u64).clamp(MIN_POOL, MAX_POOL);
    MIN_POOL.saturating_add(challenges).min(most) as usize
}

pub(super) fn usual_price(quote: &Quote) -> u64 {
    if quote.is_flat() { quote.worst_case } else { quote.worst_case.div_ceil(USUAL_PART) }
}

/// A maximum price for `quote` that later requests seldom exceed, and that does not give its size away.
pub(super) fn round_up(quote: &Quote, limit: u64) -> u64 {
    let rounded =
        if quote.is_flat() { quote.worst_case } else { quote.worst_case.next_power_of_two() };
    rounded.min(limit).max(quote.worst_case)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn an_audited_deal_fits_what_is_available_and_meets_both_sides_rules() {
        let mut rng = StdRng::seed_from_u64(1);
        let audit = Audit {
            poolSize: 512,
            p0: 800_000,
            p1: 300_000,
            invAlpha: 100,
            invBeta: 100,
            round: 1,
            ..Audit::default()
        };
        for _ in 0..2_000 {
            let max_price = 1 << rng.random_range(0..24);
            let bits = rng.random_range(2..40);
            let available = rng.random_range(2..1_u64 << bits);
            let challenge_rate = rng.random_range(0..3) * 40_000;
            let demand = Demand {
                max_price,
                usual_price: max_price,
                parallel_calls: 64,
                challenge_rate,
                available,
            };
            let sums = audited(demand, &audit, &Limits::default());
            assert!(sums.deposit + sums.premium <= available, "{demand:?} {sums:?}");
            assert!(sums.premium * 100 >= sums.tranche_cap + sums.penalty, "{demand:?} {sums:?}");
            assert!(
                sums.penalty <= sums.deposit && sums.tranche_cap <= Limits::default().tranche.0
            );
        }
    }
}
