//! What either file says of a model, and how much of it a manifest can state.

use std::collections::{BTreeMap, BTreeSet};

use super::{NotImported, PriceTable, Tokens, Wanted, cost::Cost, fields::Fields};
use crate::Multiplier;

const RATE_TOKENS: u128 = 1_000_000;

/// Dollars for one token.
pub(super) type Costs = BTreeMap<Tokens, Cost>;

/// Costs for a request with more than so many input tokens. Those at zero are the base.
pub(super) type Tiers = BTreeMap<u64, Costs>;

pub(super) struct Listing {
    /// The file's name for a rate, in the tier above so many tokens.
    pub field_of: fn(Tokens, u64) -> String,
    /// The file's names for the limits on input and output.
    pub limit_fields: [&'static str; 2],
    pub embeds: bool,
    /// Whether the model's maker is known to charge more for input that it caches.
    pub bills_cache_writes: bool,
    pub answers_as: Vec<String>,
    pub max_input_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub tiers: Tiers,
    /// Service tiers that the file prices rate by rate.
    pub services: BTreeMap<String, Tiers>,
    pub multipliers: BTreeMap<String, Multiplier>,
    pub web_search: Option<Cost>,
    pub notes: Vec<String>,
}

/// Fails if `field` prices some of the `tokens` apart from the rest, which usage does not show.
pub(super) fn check_same_rate(
    fields: &Fields,
    field: &str,
    costs: &Costs,
    tokens: Tokens,
) -> Result<(), NotImported> {
    match (fields.cost(field)?, costs.get(&tokens)) {
        (Some(cost), Some(rate)) if !cost.is_zero() && cost != *rate => {
            let problem = "prices some tokens apart from the rest, which a manifest cannot";
            Err(NotImported::inexpressible(field, problem))
        }
        _ => Ok(()),
    }
}

/// A model that searches unasked pays for a search that no request shows.
pub(super) fn check_searches_on_request(name: &str, field: &str) -> Result<(), NotImported> {
    if name.contains("sonar") || name.contains("-search-") || name.ends_with(":online") {
        return Err(NotImported::inexpressible(field, "is billed on calls that ask for no search"));
    }
    Ok(())
}

impl Listing {
    pub fn into_table(mut self, wanted: &Wanted) -> Result<PriceTable, NotImported> {
        self.check_base(wanted)?;
        self.align_tiers()?;
        for (service, tiers) in std::mem::take(&mut self.services) {
            self.add_service(service, &tiers);
        }
        let (max_input_tokens, max_output_tokens) = self.limits(wanted)?;

        let price = |field: &str, cost: Cost, quantity| {
            let price = cost.price_rounded_up(quantity, wanted.margin);
            price.ok_or_else(|| NotImported::invalid(field, "is too large"))
        };
        let mut tiers = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (&above, costs) in &self.tiers {
            for (&tokens, &cost) in costs {
                let rate = price(&(self.field_of)(tokens, above), cost, RATE_TOKENS)?;
                tiers.entry(above).or_default().insert(tokens, rate);
            }
        }
        let search = self.web_search.map(|cost| price("web_search", cost, 1)).transpose()?;
        self.answers_as.retain(|name| name != wanted.model);
        self.answers_as.sort();
        self.answers_as.dedup();
        Ok(PriceTable {
            answers_as: self.answers_as,
            rates: tiers.remove(&0).unwrap_or_default(),
            max_input_tokens,
            max_output_tokens,
            tiers,
            multipliers: self.multipliers,
            uses: search.into_iter().map(|price| ("web_search".into(), price)).collect(),
            notes: self.notes,
        })
    }

    fn check_base(&mut self, wanted: &Wanted) -> Result<(), NotImported> {
        let field_of = self.field_of;
        let field = |tokens| field_of(tokens, 0);
        if self.embeds {
            self.keep(|tokens| tokens == Tokens::Input);
        }
        let base = self.tiers.entry(0).or_default().clone();
        for &tokens in &[Tokens::Input, Tokens::Output][..if self.embeds { 1 } else { 2 }] {
            if base.get(&tokens).ok_or_else(|| NotImported::Missing(field(tokens)))?.is_zero() {
                let problem = "is zero, which may stand for an unknown price";
                return Err(NotImported::invalid(&field(tokens), problem));
            }
        }
        // Both files write a zero where a cache has no price of its own.
        for (&tokens, _) in base.iter().filter(|(_, cost)| cost.is_zero()) {
            self.keep(|other| other != tokens);
            self.notes.push(format!("`{}` is zero, and is read as not given", field(tokens)));
        }

        let (base, write_field) = (&self.tiers[&0], field(Tokens::CacheWrite));
        match base.get(&Tokens::CacheWrite) {
            Some(write) if *write < base[&Tokens::Input] => {
                let problem = "is below the input rate, so it may be a fee on top of that";
                Err(NotImported::inexpressible(&write_field, problem))
            }
            None if self.bills_cache_writes && !wanted.ignored.contains(&write_field) => {
                let problem = "is missing, and this model's cache writes cost more than input";
                Err(NotImported::inexpressible(&write_field, problem))
            }
            _ => Ok(()),
        }
    }

    /// Makes each tier state the rates that the base does.
    fn align_tiers(&mut self) -> Result<(), NotImported> {
        for (&above, costs) in &self.tiers {
            if let Some((&tokens, _)) = costs.iter().find(|(_, cost)| cost.is_zero()) {
                return Err(NotImported::invalid(
                    &(self.field_of)(tokens, above),
                    "is zero in a tier",
                ));
            }
        }
        let writes = self.tiers[&0].contains_key(&Tokens::CacheWrite);
        let stated: BTreeSet<_> = self.tiers.values().flat_map(Costs::keys).copied().collect();
        for tokens in stated {
            let lacking = self.tiers.iter().find(|(_, costs)| !costs.contains_key(&tokens));
            let Some((&above, _)) = lacking else { continue };
            let field = (self.field_of)(tokens, above);
            // Only a longer cache write is refused for want of a rate.
            if !(writes && tokens > Tokens::CacheWrite) {
                return Err(NotImported::Missing(field));
            }
            self.keep(|other| other != tokens);
            self.notes.push(format!("`{field}` is missing, so `{}` is left out", tokens.name()));
        }
        Ok(())
    }

    /// A manifest has one multiplier for all of a service tier's rates.
    fn add_service(&mut self, service: String, priced: &Tiers) {
        let (mut factors, mut missing) = (Vec::new(), None);
        for (above, costs) in &self.tiers {
            for (tokens, &base) in costs {
                match priced.get(above).and_then(|costs| costs.get(tokens)) {
                    Some(cost) => factors.push(cost.over_rounded_up(base).filter(|it| it.0 > 0)),
                    None => missing = missing.or(Some((self.field_of)(*tokens, *above))),
                }
            }
        }
        let has_own_tiers = priced.keys().any(|above| !self.tiers.contains_key(above));
        let range =
            factors.iter().min().copied().flatten().zip(factors.iter().max().copied().flatten());
        // A millionth apart is the noise of the floats that the file was written from.
        let factor = range.filter(|(low, high)| high.0 - low.0 <= 1 && !has_own_tiers);
        let reason = match (factor, missing) {
            (Some((_, factor)), None) => {
                self.multipliers.insert(service, factor);
                return;
            }
            (Some((_, factor)), Some(field)) => {
                format!("`{field}_{service}` is missing, though its other rates are {factor} times")
            }
            (None, _) => "its rates are not one multiple of".into(),
        };
        let outcome = if service == "flex" { "gets no discount" } else { "is refused" };
        self.notes.push(format!(
            "the service tier `{service}` {outcome} until you add it to `multipliers`: \
             {reason} the usual ones"
        ));
    }

    fn limits(&self, wanted: &Wanted) -> Result<(u64, Option<u64>), NotImported> {
        let [input_field, output_field] = self.limit_fields;
        let no_input = NotImported::NoLimit { field: input_field, flag: "--max-input-tokens" };
        let no_output = NotImported::NoLimit { field: output_field, flag: "--max-output-tokens" };
        let input = self.max_input_tokens.or(wanted.max_input_tokens);
        let output = self.max_output_tokens.or(wanted.max_output_tokens).ok_or(no_output);
        Ok((input.ok_or(no_input)?, (!self.embeds).then_some(output).transpose()?))
    }

    fn keep(&mut self, is_kept: impl Fn(Tokens) -> bool) {
        self.tiers.values_mut().for_each(|costs| costs.retain(|&tokens, _| is_kept(tokens)));
    }
}
