//! The flags that choose models and price them, and `earnest init models`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, bail, ensure};
use clap::value_parser;
use earnest_llm::Api;
use earnest_money::{
    Usd,
    import::{Margin, PriceFile, PriceTable, Tokens, Wanted},
};
use earnest_service::unix_time;

use super::tables::{self, Price};
use crate::{
    commands::{
        terminal::one_line,
        upstream::{UPSTREAM_HELP, Upstream},
    },
    files,
};

/// The providers that are known to hold a reply, with its reasoning, to each of an API's token limits.
const LIMITS_BIND: [&str; 2] = ["anthropic", "openai"];

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, help = format!("What to resell: {UPSTREAM_HELP}"))]
    pub upstream: Upstream,
    /// A model to sell, as the upstream names it, and its name in --prices if that differs. May be repeated
    #[arg(long, required = true, value_name = "MODEL[=ENTRY]")]
    model: Vec<String>,
    #[command(flatten)]
    source: Source,
    /// What to add to each imported price, such as 10%
    #[arg(long, value_name = "PERCENT", conflicts_with_all = ["price", "input_rate"])]
    margin: Option<Margin>,
    /// A field of --prices to treat as absent. May be repeated
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["price", "input_rate"])]
    ignore_field: Vec<String>,
    #[command(flatten)]
    rates: OtherRates,
    /// The most input in a request. With --prices, only where the file gives none
    #[arg(long, value_name = "COUNT", required_unless_present = "prices", value_parser = value_parser!(u32).range(1..))]
    max_input_tokens: Option<u32>,
    /// The most output in a reply. With --prices, only where the file gives none
    #[arg(long, value_name = "COUNT", required_unless_present_any = ["prices", "embeddings"], value_parser = value_parser!(u32).range(1..))]
    max_output_tokens: Option<u32>,
    /// With --price: the limits are the model's own, so no request is refused for them
    #[arg(long, conflicts_with_all = ["prices", "input_rate"])]
    enforced_upstream: bool,
    /// With --input-rate: these are embedding models
    #[arg(long, conflicts_with_all = ["prices", "price", "OtherRates", "max_output_tokens"])]
    embeddings: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Source {
    /// LiteLLM's model_prices_and_context_window.json, or OpenRouter's model list
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// One price for any call within the token limits
    #[arg(long, value_name = "DOLLARS")]
    price: Option<Usd>,
    /// The price of a million input tokens
    #[arg(long, value_name = "DOLLARS")]
    input_rate: Option<Usd>,
}

#[derive(clap::Args)]
#[group(conflicts_with_all = ["prices", "price"])]
struct OtherRates {
    /// The price of a million output tokens
    #[arg(long, value_name = "DOLLARS")]
    output_rate: Option<Usd>,
    /// The price of a million tokens read from a cache [default: the input rate]
    #[arg(long, value_name = "DOLLARS")]
    cache_read_rate: Option<Usd>,
    /// The price of a million tokens written to a short-lived cache [default: the input rate]
    #[arg(long, value_name = "DOLLARS")]
    cache_write_rate: Option<Usd>,
    /// The same for a one-hour cache
    #[arg(long, value_name = "DOLLARS", requires = "cache_write_rate")]
    cache_write_1h_rate: Option<Usd>,
    /// The same for a twelve-hour cache
    #[arg(long, value_name = "DOLLARS", requires = "cache_write_rate")]
    cache_write_12h_rate: Option<Usd>,
}

/// The chosen models' part of a manifest.
pub struct Models {
    pub tables: String,
    /// The APIs that they need routes for.
    pub apis: Vec<Api>,
}

impl Args {
    /// Prices each model, and tells the user what its price leaves out.
    pub fn models(&self) -> anyhow::Result<Models> {
        let prices = match &self.source.prices {
            Some(file) => {
                let text = files::text(file)?;
                self.import(&text).with_context(|| format!("cannot use {}", file.display()))?
            }
            None => self.stated()?,
        };
        let mut apis = Vec::new();
        if !prices.values().all(Price::embeds) {
            apis.extend(self.upstream.apis);
        }
        if prices.values().any(Price::embeds) {
            ensure!(self.upstream.apis.contains(&Api::Chat), "this upstream has no embeddings");
            apis.push(Api::Embeddings);
        }
        for (model, price) in &prices {
            for note in price.notes(self.upstream.apis) {
                eprintln!("note: {model}: {}", one_line(&note));
            }
        }
        let limits_bind = self.upstream.provider.is_some_and(|it| LIMITS_BIND.contains(&it));
        let tables: Vec<_> =
            prices.iter().map(|(model, price)| tables::write(model, price, limits_bind)).collect();
        Ok(Models { tables: tables.join("\n"), apis })
    }

    fn import(&self, text: &str) -> anyhow::Result<BTreeMap<&str, Price>> {
        let (file, mut prices) = (PriceFile::parse(text)?, BTreeMap::new());
        for given in &self.model {
            let (model, entry) = given
                .split_once('=')
                .map_or((&**given, None), |(model, entry)| (model, Some(entry)));
            let wanted = Wanted {
                model,
                entry,
                provider: self.upstream.provider,
                margin: self.margin.unwrap_or_default(),
                ignored: &self.ignore_field,
                max_input_tokens: self.max_input_tokens.map(u64::from),
                max_output_tokens: self.max_output_tokens.map(u64::from),
                now: unix_time(),
            };
            let table = file.import(&wanted).with_context(|| format!("the model {model:?}"))?;
            let is_new = prices.insert(model, Price::ByUsage(table)).is_none();
            ensure!(is_new, "--model {model} is given twice");
        }
        Ok(prices)
    }

    fn stated(&self) -> anyhow::Result<BTreeMap<&str, Price>> {
        let max_input_tokens = self.max_input_tokens.context("give --max-input-tokens")?.into();
        let max_output_tokens = self.max_output_tokens.map(u64::from);
        let price = match self.source.price {
            Some(price) => Price::Flat {
                price,
                max_input_tokens,
                max_output_tokens: max_output_tokens.context("give --max-output-tokens")?,
                enforced_upstream: self.enforced_upstream,
            },
            None => Price::ByUsage(PriceTable {
                rates: self.stated_rates()?,
                max_input_tokens,
                max_output_tokens,
                ..PriceTable::default()
            }),
        };
        if let Some(model) = self.model.iter().find(|model| model.contains('=')) {
            bail!("--model {model} names an entry, so it needs --prices");
        }
        Ok(self.model.iter().map(|model| (&**model, price.clone())).collect())
    }

    fn stated_rates(&self) -> anyhow::Result<BTreeMap<Tokens, Usd>> {
        let others = &self.rates;
        ensure!(others.output_rate.is_some() || self.embeddings, "give --output-rate");
        let rates = [
            (Tokens::Input, self.source.input_rate),
            (Tokens::Output, others.output_rate),
            (Tokens::CacheRead, others.cache_read_rate),
            (Tokens::CacheWrite, others.cache_write_rate),
            (Tokens::CacheWrite1h, others.cache_write_1h_rate),
            (Tokens::CacheWrite12h, others.cache_write_12h_rate),
        ];
        Ok(rates.into_iter().filter_map(|(tokens, rate)| Some((tokens, rate?))).collect())
    }
}
