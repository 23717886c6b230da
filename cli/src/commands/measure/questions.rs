//! Which model is asked, and with what kind of questions.

use std::path::PathBuf;

use anyhow::Context;
use earnest_evidence::item::Item;
use earnest_llm::{Api, Ask, Call, Prompt, TokenLimit};

use crate::{commands::flags, files};

/// The token limit of a request that no sample describes. Harder questions raise it.
const MAX_TOKENS: u64 = 1024;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Questions {
    /// Ask this model generated questions, with its default settings
    #[arg(long, value_name = "NAME", group = "source")]
    model: Option<String>,
    /// Ask generated questions in the shape of this request body: its model, effort and parameters
    #[arg(long, value_name = "FILE", group = "source")]
    sample: Option<PathBuf>,
    /// Ask your own questions, from JSON Lines or CSV
    #[arg(long, value_name = "FILE", group = "source")]
    pub pool: Option<PathBuf>,
    /// The API to ask through: chat, messages or responses
    #[arg(long, default_value = "chat", value_parser = flags::api, conflicts_with = "pool")]
    api: Api,
}

/// Questions that are ready to be asked, all of one model.
pub struct Source {
    /// A request like those to ask.
    pub sample: Call,
    pub ask: Ask,
    /// The user's own items. With none, items are generated.
    pub own: Vec<Item>,
}

impl Questions {
    pub fn load(&self) -> anyhow::Result<Source> {
        let own = self.pool.as_deref().map(files::pool).transpose()?.unwrap_or_default();
        let sample = match (own.first(), &self.sample) {
            (Some(item), _) => item.call.clone(),
            (None, Some(file)) => self.api.call(files::text(file)?),
            (None, None) => {
                let model = self.model.as_deref().unwrap_or_default();
                Prompt::new(model, "Hello", TokenLimit::Oldest(MAX_TOKENS)).call(self.api)
            }
        };
        let api = sample.api().context("the request is not for a model")?;
        let ask = Ask::read(api, &sample.body).context("the sample is not a request")?;
        let one_model = own.iter().try_for_each(|item| item.self_contained(&ask.model));
        one_model.context("the pool must ask one model")?;
        Ok(Source { sample, ask, own })
    }
}
