//! LiteLLM's `model_prices_and_context_window.json`: an object of entries, with dollars for a token.

use std::collections::BTreeMap;

use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use super::{
    NotImported, PriceFile, Tokens, Wanted,
    cost::Cost,
    fields::Fields,
    listing::{Costs, Listing, Tiers, check_same_rate, check_searches_on_request},
};

/// A rate's field may go on with `_above_200k_tokens`, and then with a service tier's `_priority`.
/// A longer name comes before one that it starts with.
const RATES: [(&str, Tokens); 6] = [
    ("input_cost_per_token", Tokens::Input),
    ("output_cost_per_token", Tokens::Output),
    ("cache_read_input_token_cost", Tokens::CacheRead),
    ("cache_creation_input_token_cost_above_1hr", Tokens::CacheWrite1h),
    ("cache_creation_input_token_cost_above_12hr", Tokens::CacheWrite12h),
    ("cache_creation_input_token_cost", Tokens::CacheWrite),
];
const SERVICE_TIERS: [&str; 6] = ["balanced", "fast", "flex", "priority", "scale", "ultrafast"];
const SEARCH: &str = "search_context_cost_per_query";

/// Parts of the names of prices that no call through a manifest's routes incurs, or that repeat
/// another in a unit of the provider's own.
const NEVER_BILLED: [&str; 3] = ["_batches", "_decisions", "_dbu_"];

/// Parts of the names of prices for what a request must ask for, and is refused without a price.
const REFUSED_FEATURES: [&str; 7] =
    ["audio", "video", "code_interpreter", "computer_use", "file_search", "maps", "vector_store"];

pub(super) fn read(file: &PriceFile, wanted: &Wanted) -> Result<Listing, NotImported> {
    let keys = match (wanted.entry, wanted.provider) {
        (Some(entry), _) => vec![entry.into()],
        (None, Some(provider)) => vec![format!("{provider}/{}", wanted.model), wanted.model.into()],
        (None, None) => vec![wanted.model.into()],
    };
    let mut found = Vec::new();
    for key in &keys {
        let Some(mut entry) = file.entry(key, wanted)? else { continue };
        let target = entry.get::<String>("alias_of")?;
        if let Some(target) = &target {
            let dangling = || NotImported::invalid("alias_of", "names no entry");
            entry = file.entry(target, wanted)?.ok_or_else(dangling)?;
        }
        // Another provider's price for a model of the same name is not this upstream's.
        let provider = entry.get::<String>("litellm_provider")?.unwrap_or_default();
        let is_ours = wanted.provider == Some(&provider);
        if is_ours || wanted.provider.is_none() || wanted.entry.is_some() {
            let mut listing = list(entry, &provider, wanted)?;
            let prefix = format!("{provider}/");
            let target = target.map(|key| key.strip_prefix(&prefix).unwrap_or(&key).to_owned());
            listing.answers_as.extend(target);
            if !is_ours {
                listing.notes.push(format!("these are the prices of the provider {provider:?}"));
            }
            found.push(listing);
        }
    }
    if matches!(&found[..], [first, second] if first.tiers != second.tiers) {
        return Err(NotImported::Ambiguous(keys));
    }
    found.into_iter().next().ok_or_else(|| file.unlisted(wanted))
}

fn list(mut entry: Fields, provider: &str, wanted: &Wanted) -> Result<Listing, NotImported> {
    let embeds = match entry.get::<String>("mode")?.as_deref() {
        None | Some("chat" | "responses") => false,
        Some("embedding") => true,
        Some(_) => return Err(NotImported::invalid("mode", "is not chat, responses or embedding")),
    };
    let notes = apply_schedule(&mut entry, wanted.now)?;
    let mut listing = Listing {
        field_of,
        limit_fields: ["max_input_tokens", "max_output_tokens"],
        embeds,
        bills_cache_writes: provider == "anthropic",
        answers_as: Vec::new(),
        max_input_tokens: entry.limit("max_input_tokens")?,
        max_output_tokens: entry.limit("max_output_tokens")?,
        tiers: Tiers::new(),
        services: BTreeMap::new(),
        multipliers: BTreeMap::new(),
        web_search: None,
        notes,
    };
    read_rates(&entry, 0, &mut listing)?;
    for tier in entry.objects("tiered_pricing")? {
        let [above, _] = tier.counts("range")?[..] else {
            return Err(NotImported::invalid("tiered_pricing", "has a tier with no `range`"));
        };
        read_rates(&tier, above, &mut listing)?;
    }
    // xAI's higher rates begin at the threshold itself.
    if provider == "xai" {
        for tiers in listing.services.values_mut().chain([&mut listing.tiers]) {
            let lowered = |(above, costs): (u64, Costs)| (above.saturating_sub(1), costs);
            *tiers = std::mem::take(tiers).into_iter().map(lowered).collect();
        }
    }
    read_multipliers(&entry, &mut listing)?;
    read_search(&entry, wanted.entry.unwrap_or(wanted.model), &mut listing)?;
    Ok(listing)
}

/// Puts the scheduled prices that have begun in place of the entry's own, and notes the rest.
fn apply_schedule(entry: &mut Fields, now: u64) -> Result<Vec<String>, NotImported> {
    let mut changes = Vec::new();
    for change in entry.objects("scheduled_pricing")? {
        let start = change.get::<String>("effective_at")?.unwrap_or_default();
        let start = OffsetDateTime::parse(&start, &Rfc3339);
        changes
            .push((start.map_err(|_| NotImported::invalid("effective_at", "is no time"))?, change));
    }
    changes.sort_by_key(|(start, _)| *start);
    let mut notes = Vec::new();
    for (start, change) in changes {
        if start.unix_timestamp() <= now as i64 {
            entry.update(change);
        } else {
            notes.push(format!("its prices change on {}: import them again then", start.date()));
        }
    }
    Ok(notes)
}

/// Reads the rates that hold above `floor` input tokens, and accounts for every other price.
fn read_rates(fields: &Fields, floor: u64, listing: &mut Listing) -> Result<(), NotImported> {
    let mut others = Vec::new();
    for field in fields.names().filter(|name| name.contains("cost") || name.contains("pricing")) {
        let Some((tokens, above, service)) = parse_field(field) else {
            others.push(field);
            continue;
        };
        let tiers = match service {
            Some(service) => listing.services.entry(service.into()).or_default(),
            None => &mut listing.tiers,
        };
        let cost = fields.cost(field)?.unwrap_or_default();
        let earlier = tiers.entry(above.max(floor)).or_default().insert(tokens, cost);
        if earlier.is_some_and(|earlier| earlier != cost) {
            return Err(NotImported::invalid(field, "differs from `tiered_pricing`"));
        }
    }

    let costs = listing.tiers.entry(floor).or_default();
    let mut refused = Vec::new();
    for field in others.into_iter().filter(|field| fields.charges(field)) {
        let has_part = |parts: &[&str]| parts.iter().any(|part| field.contains(part));
        match field {
            SEARCH | "tiered_pricing" | "scheduled_pricing" => {}
            "off_peak_pricing" => {
                listing
                    .notes
                    .push(format!("`{field}` is left out: buyers always pay the peak rate"));
            }
            "output_cost_per_reasoning_token" => {
                check_same_rate(fields, field, costs, Tokens::Output)?;
            }
            // An older name for the same rate.
            "input_cost_per_token_cache_hit" => {
                costs.entry(Tokens::CacheRead).or_insert(fields.cost(field)?.unwrap_or_default());
                check_same_rate(fields, field, costs, Tokens::CacheRead)?;
            }
            // Embeddings are sold only for text.
            _ if has_part(&NEVER_BILLED) || listing.embeds && field.contains("image") => {}
            "input_cost_per_image_token" => check_same_rate(fields, field, costs, Tokens::Input)?,
            _ if has_part(&REFUSED_FEATURES) => refused.push(field),
            _ => return Err(NotImported::inexpressible(field, "is no price that a manifest has")),
        }
    }
    if let Some(first) = refused.first() {
        listing.notes.push(format!(
            "audio, video and hosted tools with no price in `uses` are refused: {} such prices \
             are left out, as `{first}` is",
            refused.len()
        ));
    }
    Ok(())
}

/// The kind of token, the threshold and the service tier that a rate's field names.
fn parse_field(field: &str) -> Option<(Tokens, u64, Option<&str>)> {
    let (tokens, rest) =
        RATES.into_iter().find_map(|(name, tokens)| Some((tokens, field.strip_prefix(name)?)))?;
    let (above, rest) = match rest.strip_prefix("_above_") {
        Some(rest) => {
            let (thousands, rest) = rest.split_once("k_tokens")?;
            (u64::from(thousands.parse::<u32>().ok()?) * 1000, rest)
        }
        None => (0, rest),
    };
    let service = rest.strip_prefix('_').filter(|service| SERVICE_TIERS.contains(service));
    (rest.is_empty() || service.is_some()).then_some((tokens, above, service))
}

fn field_of(tokens: Tokens, above: u64) -> String {
    let name = RATES.into_iter().find(|&(_, kind)| kind == tokens).map_or("", |(name, _)| name);
    match above {
        0 => name.into(),
        _ => format!("{name}_above_{}k_tokens", above.div_ceil(1000)),
    }
}

/// Anthropic's `speed` and `inference_geo`.
fn read_multipliers(entry: &Fields, listing: &mut Listing) -> Result<(), NotImported> {
    let Some(factors) = entry.object("provider_specific_entry")? else { return Ok(()) };
    for name in ["fast", "us"] {
        let Some(factor) = factors.cost(name)? else { continue };
        let factor = factor.over_rounded_up(Cost::ONE).filter(|factor| factor.0 > 0);
        let factor = factor.ok_or_else(|| NotImported::invalid(name, "is not a multiplier"))?;
        listing.multipliers.insert(name.into(), factor);
    }
    Ok(())
}

fn read_search(entry: &Fields, model: &str, listing: &mut Listing) -> Result<(), NotImported> {
    let Some(by_size) = entry.object(SEARCH)? else { return Ok(()) };
    check_searches_on_request(model, SEARCH)?;
    let costs: Result<Vec<_>, _> = by_size.names().map(|size| by_size.cost(size)).collect();
    let mut costs = costs?;
    costs.dedup();
    match costs[..] {
        [Some(cost)] if !cost.is_zero() => listing.web_search = Some(cost),
        _ => listing.notes.push(format!(
            "web search is refused until you add it to `uses`: `{SEARCH}` gives no single price"
        )),
    }
    Ok(())
}
