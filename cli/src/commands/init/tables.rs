//! A model's price, as a table of the manifest and as notes to the seller.

use std::{collections::BTreeMap, fmt::Display};

use earnest_llm::Api;
use earnest_money::{
    Usd,
    import::{PriceTable, Tokens},
};

use super::quoted;

#[derive(Clone)]
pub enum Price {
    Flat { price: Usd, max_input_tokens: u64, max_output_tokens: u64, enforced_upstream: bool },
    ByUsage(PriceTable),
}

impl Price {
    pub fn embeds(&self) -> bool {
        matches!(self, Self::ByUsage(table) if table.max_output_tokens.is_none())
    }

    /// What the price leaves out, at an upstream with these APIs.
    pub fn notes(&self, apis: &[Api]) -> Vec<String> {
        let table = match self {
            Self::Flat { enforced_upstream: true, .. } => return Vec::new(),
            Self::Flat { max_input_tokens, max_output_tokens, .. } => {
                return vec![format!(
                    "a request is refused unless it is text of at most {max_input_tokens} bytes, and \
                     limits its reply to {max_output_tokens} tokens"
                )];
            }
            Self::ByUsage(table) => table,
        };
        let lacks = |tokens| !self.embeds() && !table.rates.contains_key(&tokens);
        let gaps = [
            (
                lacks(Tokens::CacheRead),
                "with no `cache_read` rate, buyers pay the full input rate for cached input",
            ),
            (
                lacks(Tokens::CacheWrite) && apis.contains(&Api::Messages),
                "with no `cache_write` rate, you charge less for a cache write than Anthropic does",
            ),
            (
                !lacks(Tokens::CacheWrite) && lacks(Tokens::CacheWrite1h),
                "with no `cache_write_1h` rate, a request for a one-hour cache is refused",
            ),
        ];
        let gaps = gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into());
        table.notes.iter().cloned().chain(gaps).collect()
    }
}

/// The model's `[models]` table.
pub fn write(model: &str, price: &Price, limits_bind: bool) -> String {
    let mut lines = vec![format!("[models.{}]", key(model))];
    match price {
        Price::Flat { price, max_input_tokens, max_output_tokens, enforced_upstream } => {
            lines.push(format!("flat = {}", dollars(*price)));
            lines.extend(limits(*max_input_tokens, Some(*max_output_tokens)));
            lines.extend(enforced_upstream.then(|| "enforced_upstream = true".into()));
        }
        Price::ByUsage(table) => lines.extend(by_usage(table)),
    }
    if !limits_bind && matches!(price, Price::ByUsage(_)) && !price.embeds() {
        lines.push(
            "# Remove this if the upstream holds a reply and its reasoning to any token limit."
                .into(),
        );
        lines.push("ignores_output_limit = true".into());
    }
    lines.join("\n") + "\n"
}

fn by_usage(table: &PriceTable) -> Vec<String> {
    let mut lines = Vec::new();
    if !table.answers_as.is_empty() {
        lines.push(format!("answers_as = {}", toml::Value::from(table.answers_as.clone())));
    }
    let limits = limits(table.max_input_tokens, table.max_output_tokens);
    lines.push(format!("rates = {}", inline(rates(&table.rates).chain(limits))));
    if !table.tiers.is_empty() {
        let tiers = table.tiers.iter().map(|(above, tier)| {
            let fields = [format!("above_input_tokens = {above}")].into_iter().chain(rates(tier));
            format!("  {},\n", inline(fields))
        });
        lines.push(format!("tiers = [\n{}]", tiers.collect::<String>()));
    }
    lines.extend(by_name("multipliers", &table.multipliers, quoted));
    lines.extend(by_name("uses", &table.uses, dollars));
    lines
}

fn rates(rates: &BTreeMap<Tokens, Usd>) -> impl Iterator<Item = String> {
    rates.iter().map(|(tokens, &rate)| format!("{} = {}", tokens.name(), dollars(rate)))
}

fn limits(input: u64, output: Option<u64>) -> impl Iterator<Item = String> {
    let output = output.map(|output| format!("max_output_tokens = {output}"));
    [format!("max_input_tokens = {input}")].into_iter().chain(output)
}

fn by_name<T: Copy>(
    field: &str,
    values: &BTreeMap<String, T>,
    write: impl Fn(T) -> toml::Value,
) -> Option<String> {
    let fields = values.iter().map(|(name, &value)| format!("{name} = {}", write(value)));
    (!values.is_empty()).then(|| format!("{field} = {}", inline(fields)))
}

fn inline(fields: impl Iterator<Item = String>) -> String {
    format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
}

fn dollars(amount: Usd) -> toml::Value {
    quoted(amount.to_string().trim_start_matches('$'))
}

/// A JSON string is a TOML key too, where a TOML string might take several lines.
fn key(name: &str) -> impl Display {
    serde_json::Value::from(name)
}
