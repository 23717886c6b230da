//! Reads a model's prices from LiteLLM's price file or OpenRouter's model list.
//!
//! A price that a manifest cannot state exactly is an error, or is left out with a note.

mod cost;
mod fields;
mod listing;
mod litellm;
mod openrouter;

use std::collections::BTreeMap;

use serde_json::value::RawValue;

pub use self::cost::{InvalidMargin, Margin};
use self::fields::Fields;
use crate::{Multiplier, Usd};

/// A price file, with each model's entry still unread.
pub struct PriceFile<'a> {
    layout: Layout,
    entries: Vec<(String, &'a RawValue)>,
}

enum Layout {
    LiteLlm,
    OpenRouter,
}

/// Which model to import, and on what terms.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted<'a> {
    /// The model, as the upstream names it.
    pub model: &'a str,
    /// The file's name for it, if the seller says.
    pub entry: Option<&'a str>,
    /// The upstream's provider, as LiteLLM names it, if that is known.
    pub provider: Option<&'a str>,
    /// What is added to each price.
    pub margin: Margin,
    /// Fields to treat as absent.
    pub ignored: &'a [String],
    /// The limit on input, where the file gives none.
    pub max_input_tokens: Option<u64>,
    /// The limit on output, where the file gives none.
    pub max_output_tokens: Option<u64>,
    /// The Unix time, by which a scheduled price has begun or not.
    pub now: u64,
}

/// A model's prices, margin included, as a manifest states them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PriceTable {
    /// Other names that its replies may give.
    pub answers_as: Vec<String>,
    /// Dollars for a million tokens. An embedding model has only [`Tokens::Input`].
    pub rates: BTreeMap<Tokens, Usd>,
    /// The most input in one request.
    pub max_input_tokens: u64,
    /// The most output, unless it is an embedding model.
    pub max_output_tokens: Option<u64>,
    /// The same kinds of rate, for a request with more than so many input tokens.
    pub tiers: BTreeMap<u64, BTreeMap<Tokens, Usd>>,
    /// By service tier, speed or region.
    pub multipliers: BTreeMap<String, Multiplier>,
    /// For each use of a hosted tool.
    pub uses: BTreeMap<String, Usd>,
    /// What was left out, and what follows from that.
    pub notes: Vec<String>,
}

/// A kind of token that has a rate of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tokens {
    /// Plain input.
    Input,
    /// Output, reasoning included.
    Output,
    /// Input read from a cache.
    CacheRead,
    /// Input written to a short-lived cache.
    CacheWrite,
    /// Input written to a one-hour cache.
    CacheWrite1h,
    /// Input written to a twelve-hour cache.
    CacheWrite12h,
}

/// The text is not a price file.
#[derive(Debug, thiserror::Error)]
#[error("it is neither LiteLLM's price file nor OpenRouter's model list: {0}")]
pub struct UnknownLayout(String);

/// Why a model's prices were not imported.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotImported {
    /// No entry is known to be this model's at this upstream.
    #[error("the file has no entry for it at this upstream{}", choices(.similar))]
    Unlisted {
        /// Entries that may be.
        similar: Vec<String>,
    },
    /// Two entries for it differ.
    #[error("the file's entries for it differ{}", choices(.0))]
    Ambiguous(Vec<String>),
    /// A price that every call may need is not there.
    #[error("`{0}` is missing; add it to the file, or give the rates by flags")]
    Missing(String),
    /// A token limit is not there.
    #[error("`{field}` is missing; give {flag}")]
    NoLimit {
        /// The file's name for it.
        field: &'static str,
        /// What supplies it.
        flag: &'static str,
    },
    /// A field's value cannot be used.
    #[error("`{field}` {problem}; correct the file, or give the rates by flags")]
    Invalid {
        /// Which.
        field: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The upstream bills in a way that a manifest cannot state.
    #[error("`{field}` {problem}; to sell without charging for it, give --ignore-field {field}")]
    Inexpressible {
        /// Which field says so.
        field: String,
        /// How it bills.
        problem: &'static str,
    },
}

impl<'a> PriceFile<'a> {
    /// Tells the two layouts apart. A damaged entry matters only if its model is imported.
    pub fn parse(text: &'a str) -> Result<Self, UnknownLayout> {
        let unknown = |error: serde_json::Error| UnknownLayout(error.to_string());
        let list = if text.trim_start().starts_with('[') {
            text
        } else {
            let entries = fields::pairs(text).map_err(unknown)?;
            match entries.iter().find(|(key, value)| key == "data" && value.get().starts_with('['))
            {
                Some((_, list)) => list.get(),
                None => return Ok(Self { layout: Layout::LiteLlm, entries }),
            }
        };
        Ok(Self {
            layout: Layout::OpenRouter,
            entries: openrouter::entries(list).map_err(unknown)?,
        })
    }

    /// One model's prices.
    pub fn import(&self, wanted: &Wanted) -> Result<PriceTable, NotImported> {
        let listing = match self.layout {
            Layout::LiteLlm => litellm::read(self, wanted),
            Layout::OpenRouter => openrouter::read(self, wanted),
        };
        listing?.into_table(wanted)
    }

    fn entry(&self, key: &str, wanted: &Wanted<'a>) -> Result<Option<Fields<'a>>, NotImported> {
        let mut found = self.entries.iter().filter(|(name, _)| name == key).map(|(_, entry)| entry);
        let Some(first) = found.next() else { return Ok(None) };
        if found.any(|other| other.get() != first.get()) {
            return Err(NotImported::invalid(key, "is listed twice, with different contents"));
        }
        Fields::parse(key, first, wanted.ignored).map(Some)
    }

    fn unlisted(&self, wanted: &Wanted) -> NotImported {
        let stem = |name: &str| name.rsplit('/').next().unwrap_or(name).to_lowercase();
        let model = stem(wanted.entry.unwrap_or(wanted.model));
        let similar = self.entries.iter().map(|(key, _)| key).filter(|key| stem(key) == model);
        NotImported::Unlisted { similar: similar.take(10).cloned().collect() }
    }
}

impl Tokens {
    /// The name of its rate in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::CacheRead => "cache_read",
            Self::CacheWrite => "cache_write",
            Self::CacheWrite1h => "cache_write_1h",
            Self::CacheWrite12h => "cache_write_12h",
        }
    }
}

impl NotImported {
    fn invalid(field: &str, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }

    fn inexpressible(field: &str, problem: &'static str) -> Self {
        Self::Inexpressible { field: field.into(), problem }
    }
}

fn choices(entries: &[String]) -> String {
    match entries {
        [] => "; name one with --model MODEL=ENTRY, or give the rates by flags".into(),
        _ => format!("; name one of {entries:?} with --model MODEL=ENTRY"),
    }
}
