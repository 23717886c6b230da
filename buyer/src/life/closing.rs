//! What the time and the chain call for, up to a deal's settlement.

use earnest_escrow::{DealState, Phase};
use earnest_money::Usd;

use super::{ChainView, Chore, Effect, Entry, Fault, Life, Stage};
use crate::error::Stop;

/// How far one RPC node may lag behind another before a deal that it shows as unopened is given up.
const OPENING_GRACE_SECONDS: u64 = 30;

impl Life {
    pub(super) fn tick(&mut self, now: u64, out: &mut Vec<Effect>) {
        if !self.takes_orders(now) {
            self.reach(Stage::Closing, out);
        }
        out.extend((!self.account.is_settled()).then_some(Effect::Do(Chore::ReadChain)));
    }

    pub(super) fn follow_chain(&mut self, view: ChainView, out: &mut Vec<Effect>) {
        if view.deal.phase >= Phase::Closing {
            self.cut_short("the deal was closed on chain".into(), out);
        }
        if self.account.stage != Stage::Closing {
            return;
        }
        if view.takes_filings() && self.account.fault == Fault::Standing && !view.deal.faulted {
            out.push(Effect::Do(Chore::Dispute(view)));
        } else {
            self.close(view, out);
        }
    }

    /// Starting the dispute window would only leave less time to find a notary, so that waits for expiry.
    pub(super) fn wait_for_notary(&mut self, view: ChainView, out: &mut Vec<Effect>) {
        if view.time > self.terms.expiry {
            self.close(view, out);
        } else {
            self.attended_closing = true;
        }
    }

    /// Takes the chain's word for what was paid.
    pub(super) fn settle(&mut self, chain: &DealState, out: &mut Vec<Effect>) {
        // A buyer that missed the whole window cannot blame the seller for the orders that it left open.
        let due =
            if self.attended_closing { self.account.billed } else { self.exposure().most_owed() };
        if chain.paid > due {
            let withheld = Usd(chain.paid - due);
            let detail =
                format!("the seller collected {withheld} for answers that it never delivered");
            out.push(Effect::Stop(Stop::delivery(detail)));
        }
        self.orders.write_off();
        self.book(Entry::Settled { paid: chain.paid, slashed: chain.slashed }, out);
    }

    fn close(&mut self, view: ChainView, out: &mut Vec<Effect>) {
        let ChainView { deal: chain, time } = view;
        // The seller has earned a release whatever else it did.
        if view.takes_filings() && self.undelivered_release().is_some() {
            out.push(Effect::Do(Chore::DeliverRelease));
        }
        match chain.phase {
            // A deal that has had an order was open, whatever this node says.
            Phase::Unopened
                if time > self.terms.openBy + OPENING_GRACE_SECONDS
                    && !self.orders.have_begun() =>
            {
                self.book(Entry::Lapsed, out);
            }
            // With no order in flight, no further fault can be found.
            Phase::Open if self.orders.in_flight() == 0 => {
                let is_agreed =
                    self.orders.have_all_ended() && self.account.fault != Fault::Standing;
                out.push(Effect::Do(Chore::Close {
                    total: is_agreed.then_some(self.account.billed),
                }));
            }
            Phase::Closing if time >= chain.window_ends => out.push(Effect::Do(Chore::Settle)),
            Phase::Unopened | Phase::Open | Phase::Closing => self.attended_closing = true,
            Phase::Settled => out.push(Effect::Do(Chore::Withdraw(chain))),
        }
    }
}

impl ChainView {
    /// Whether the contract would still take a ruling or a release.
    fn takes_filings(&self) -> bool {
        match self.deal.phase {
            Phase::Open => true,
            Phase::Closing => self.time < self.deal.window_ends,
            Phase::Unopened | Phase::Settled => false,
        }
    }
}
