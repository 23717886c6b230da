//! `earnest audit`

use std::{path::PathBuf, process::ExitCode};

use anyhow::{bail, ensure};
use earnest_buyer::{AuditConfig, Ratio};
use earnest_direct::{Audit, AuditOptions, Drand, Reference, generate_pool};
use earnest_evidence::{
    beacon::Chain,
    calibrate::Profile,
    direct::{self, AuditVerdict},
    generate::{Family, MAX_DIFFICULTY},
    pool::Pool,
    trust::Trust,
};
use serde_json::json;
use url::Url;

use super::{
    flags::PUBLIC_DRAND,
    measure::{Connection, KEY_VARIABLE, Output, Questions, REFERENCE_KEY_VARIABLE, Source},
};
use crate::files;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 no deficit, 1 a deficit, 2 an error.")]
pub struct Args {
    /// An OpenAI-compatible or Anthropic endpoint, whose key is in UPSTREAM_API_KEY
    url: Url,
    #[command(flatten)]
    questions: Questions,
    /// Take the questions' difficulty and the rates from `earnest calibrate`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["p0", "difficulty"])]
    profile: Option<PathBuf>,
    /// The pass rate to expect
    #[arg(long, value_name = "RATE", conflicts_with = "compare_to")]
    p0: Option<Ratio>,
    /// The pass rate that counts as degraded [default: half of p0]
    #[arg(long, value_name = "RATE", requires = "p0", conflicts_with_all = ["profile", "compare_to"])]
    p1: Option<Ratio>,
    /// The difficulty of generated questions, from 0 to 9 [default: 3]
    #[arg(long, value_name = "N", conflicts_with = "pool", value_parser = clap::value_parser!(u8).range(..=i64::from(MAX_DIFFICULTY)))]
    difficulty: Option<u8>,
    /// Test whether it does worse than this endpoint, whose key is in REFERENCE_API_KEY
    #[arg(long, value_name = "URL")]
    compare_to: Option<Url>,
    /// The model to ask for there [default: the same]
    #[arg(long, value_name = "NAME", requires = "compare_to")]
    compare_model: Option<String>,
    /// How many questions to ask, unless a deficit shows sooner
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..=2000))]
    items: u32,
    #[command(flatten)]
    connection: Connection,
    /// A drand HTTP endpoint
    #[arg(long, value_name = "URL", default_value = PUBLIC_DRAND)]
    drand: Url,
    /// Use this trust file's beacon, in place of drand's quicknet
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
    /// The time to publish the commitment in, before the beacon's round
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    delay: u32,
    /// Where to write the bundle
    #[arg(long, value_name = "FILE", default_value = "audit.json")]
    out: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (source, output) = (args.questions.load()?, Output::create(&args.out)?);
    let endpoint = args.connection.to(&args.url, KEY_VARIABLE)?;
    let reference = args.compare_to.as_ref();
    let reference = reference.map(|url| args.connection.to(url, REFERENCE_KEY_VARIABLE));
    let reference = reference.transpose()?;
    let trust = args.trust.as_deref().map(files::json::<Trust>).transpose()?;
    let chain = trust.map_or_else(Chain::quicknet, |trust| trust.beacon);
    let drand = Drand::new(&args.drand, chain.clone())?;

    let model = source.ask.model.clone();
    let profile = args.profile(&source)?;
    let audit = Audit::new(AuditOptions {
        endpoint: &endpoint,
        model: &model,
        reference: reference
            .as_ref()
            .map(|endpoint| Reference { endpoint, model: args.compare_model.as_deref() }),
        rates: args.rates(profile.as_ref())?,
        pool: args.pool(source, profile)?,
        items: args.items,
        chain,
        delay: args.delay,
        parallel: args.connection.parallel.into(),
    })?;
    let (commitment, round) = (audit.plan().commitment(), audit.plan().round);
    eprintln!("committed to {commitment}; waiting for the beacon's round {round}");
    let record = audit.run(&drand, |so_far| eprintln!("{so_far}; {}", endpoint.tokens())).await?;

    output.write(&record)?;
    let result = record.result;
    if args.json {
        let mut printed = json!(result);
        printed["commitment"] = json!(commitment);
        println!("{printed}");
    } else {
        println!("{result}\nwrote {}, which `earnest verify` checks", args.out.display());
    }
    Ok(ExitCode::from(u8::from(result.verdict == AuditVerdict::EffortDeficit)))
}

impl Args {
    /// The profile, which must have measured these questions: its rates say nothing of others.
    fn profile(&self, source: &Source) -> anyhow::Result<Option<Profile>> {
        let Some(file) = &self.profile else { return Ok(None) };
        let profile = files::profile(file)?;
        ensure!(
            profile.difficulty.is_some() == source.own.is_empty(),
            "a profile of your own questions goes with --pool, and one of generated questions without"
        );
        ensure!(
            profile.effort == source.ask.effort,
            "the profile was measured with other reasoning settings; give its request as --sample"
        );
        if profile.model != source.ask.model {
            eprintln!("holding {} to the rates of {}", source.ask.model, profile.model);
        }
        Ok(Some(profile))
    }

    fn rates(&self, profile: Option<&Profile>) -> anyhow::Result<(u32, u32)> {
        Ok(match (profile, self.p0) {
            _ if self.compare_to.is_some() => direct::EVEN_RATES,
            (Some(profile), _) => (profile.p0, profile.p1),
            (None, Some(Ratio(p0))) => (p0, self.p1.map_or(p0 / 2, |Ratio(p1)| p1)),
            (None, None) => bail!("say what to expect, with --profile, --p0 or --compare-to"),
        })
    }

    fn pool(&self, source: Source, profile: Option<Profile>) -> anyhow::Result<Pool> {
        if !source.own.is_empty() {
            return Ok(Pool::new(source.own)?);
        }
        let (families, difficulty) = match profile {
            Some(profile) => (profile.families, profile.difficulty),
            None => (Family::ALL.into(), self.difficulty),
        };
        let difficulty = difficulty.unwrap_or(AuditConfig::default().difficulty);
        Ok(generate_pool(&source.sample, &families, difficulty, self.items)?)
    }
}
