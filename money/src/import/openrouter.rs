//! OpenRouter's `/api/v1/models`: a list of models, with dollars for a token in strings.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    NotImported, PriceFile, Tokens, Wanted,
    fields::Fields,
    listing::{Costs, Listing, Tiers, check_same_rate, check_searches_on_request},
};

const RATES: [(&str, Tokens); 5] = [
    ("prompt", Tokens::Input),
    ("completion", Tokens::Output),
    ("input_cache_read", Tokens::CacheRead),
    ("input_cache_write", Tokens::CacheWrite),
    ("input_cache_write_1h", Tokens::CacheWrite1h),
];
const THRESHOLD: &str = "min_prompt_tokens";
const SEARCH: &str = "web_search";

/// Prices for what a request must ask for, and is refused without a price.
const REFUSED_FEATURES: [&str; 5] =
    ["audio", "audio_output", "image_output", "image_token", "input_audio_cache"];

/// Each model in the list, by its id.
pub(super) fn entries(list: &str) -> serde_json::Result<Vec<(String, &RawValue)>> {
    #[derive(Deserialize)]
    struct Model {
        id: String,
    }

    let models: Vec<&RawValue> = serde_json::from_str(list)?;
    let with_id = |raw| Some((Model::deserialize(raw).ok()?.id, raw));
    Ok(models.into_iter().filter_map(with_id).collect())
}

pub(super) fn read(file: &PriceFile, wanted: &Wanted) -> Result<Listing, NotImported> {
    let is_ours = wanted.provider == Some("openrouter");
    let id = wanted.entry.unwrap_or(wanted.model);
    // Another provider's price for a model of the same name is not OpenRouter's.
    let may_apply = is_ours || wanted.provider.is_none() || wanted.entry.is_some();
    let model =
        file.entry(id, wanted)?.filter(|_| may_apply).ok_or_else(|| file.unlisted(wanted))?;
    let pricing = model.object("pricing")?.ok_or_else(|| NotImported::Missing("pricing".into()))?;

    let context = model.limit("context_length")?;
    let top_provider = model.object("top_provider")?;
    let output = top_provider.map(|top| top.limit("max_completion_tokens")).transpose()?.flatten();
    let mut listing = Listing {
        field_of,
        limit_fields: ["context_length", "max_completion_tokens"],
        embeds: embeds(&model)?,
        bills_cache_writes: id.contains("anthropic/") && pricing.charges("input_cache_read"),
        answers_as: if is_ours { other_names(id, &model)? } else { Vec::new() },
        max_input_tokens: context,
        // With no limit of its own, a reply can fill the context.
        max_output_tokens: output.or(wanted.max_output_tokens).or(context),
        tiers: read_tiers(&pricing)?,
        services: BTreeMap::new(),
        multipliers: BTreeMap::new(),
        web_search: pricing.cost(SEARCH)?.filter(|cost| !cost.is_zero()),
        notes: Vec::new(),
    };
    if listing.web_search.is_some() {
        check_searches_on_request(id, SEARCH)?;
    }
    for field in REFUSED_FEATURES.into_iter().filter(|field| pricing.charges(field)) {
        listing.notes.push(format!("`{field}` is left out, so requests for it are refused"));
    }
    if !is_ours {
        listing.notes.push("these are the prices of the provider \"openrouter\"".into());
    }
    Ok(listing)
}

fn embeds(model: &Fields) -> Result<bool, NotImported> {
    const OUTPUTS: &str = "output_modalities";
    let outputs = model.object("architecture")?.map(|it| it.get::<Vec<String>>(OUTPUTS));
    let Some(outputs) = outputs.transpose()?.flatten() else { return Ok(false) };
    match &outputs[..] {
        [only] if only == "text" => Ok(false),
        [only] if only == "embeddings" => Ok(true),
        _ => Err(NotImported::inexpressible(OUTPUTS, "has more than text, which may come unasked")),
    }
}

/// A reply may name the dated model, an alias's target, or the model without its `:variant`.
fn other_names(id: &str, model: &Fields) -> Result<Vec<String>, NotImported> {
    let target = model.object("alias_target")?.map(|target| target.get("slug")).transpose()?;
    let plain = id.split_once(':').map(|(plain, _)| plain.to_owned());
    Ok([model.get("canonical_slug")?, target.flatten(), plain].into_iter().flatten().collect())
}

/// An override holds above its threshold. Where several hold, the later wins, rate by rate.
fn read_tiers(pricing: &Fields) -> Result<Tiers, NotImported> {
    let base = read_costs(pricing)?;
    let mut overrides = Vec::new();
    for fields in pricing.objects("overrides")? {
        if fields.has("utc_start") {
            return Err(NotImported::inexpressible("utc_start", "makes prices vary by the hour"));
        }
        if let Some(above) = fields.count(THRESHOLD)?.filter(|_| !fields.has("utc_end")) {
            overrides.push((above, read_costs(&fields)?));
        } else if !fields.has("utc_end") {
            return Err(NotImported::inexpressible("overrides", "has an unknown condition"));
        }
    }
    let tier = |above| {
        let holding = overrides.iter().filter(|(threshold, _)| *threshold <= above);
        let costs = base.iter().chain(holding.flat_map(|(_, costs)| costs));
        let mut tier = Costs::new();
        tier.extend(costs);
        (above, tier)
    };
    Ok(overrides.iter().map(|(above, _)| *above).chain([0]).map(tier).collect())
}

/// Reads the rates, and accounts for every other price.
fn read_costs(fields: &Fields) -> Result<Costs, NotImported> {
    let mut costs = Costs::new();
    for (field, tokens) in RATES {
        costs.extend(fields.cost(field)?.map(|cost| (tokens, cost)));
    }
    for field in fields.names().filter(|field| fields.charges(field)) {
        match field {
            "overrides" | THRESHOLD | SEARCH => {}
            "internal_reasoning" => check_same_rate(fields, field, &costs, Tokens::Output)?,
            "image" => check_same_rate(fields, field, &costs, Tokens::Input)?,
            _ if REFUSED_FEATURES.contains(&field) => {}
            _ if RATES.iter().any(|(rate, _)| *rate == field) => {}
            _ => return Err(NotImported::inexpressible(field, "is no price that a manifest has")),
        }
    }
    Ok(costs)
}

fn field_of(tokens: Tokens, _above: u64) -> String {
    RATES.into_iter().find(|&(_, kind)| kind == tokens).map_or("", |(name, _)| name).into()
}
