//! `earnest calibrate`

use std::{path::PathBuf, process::ExitCode, time::Duration};

use earnest_buyer::{Buyer, Config, Error, Ratio, Stage, Status};
use earnest_direct::calibrate;
use earnest_evidence::calibrate::{Calibration, Profile};
use earnest_money::Usd;
use earnest_signed::Signer;
use rand::seq::SliceRandom;
use url::Url;

use super::measure::{Connection, KEY_VARIABLE, Output, Questions, Source};
use crate::identity::Identity;

/// How long the seller has to agree to the close of the deal that the calls were bought on.
const CLOSING: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 a profile was written, 1 no effort gap, 2 an error.")]
pub struct Args {
    /// An endpoint to ask directly, with the key in UPSTREAM_API_KEY [default: the buyer's seller]
    #[arg(conflicts_with_all = ["config", "key"])]
    url: Option<Url>,
    #[command(flatten)]
    questions: Questions,
    /// Where to write the profile
    #[arg(long, value_name = "FILE", default_value = "profile.json")]
    out: PathBuf,
    /// Also print the profile, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Directly")]
    connection: Connection,
    #[command(flatten, next_help_heading = "Through a seller")]
    buyer: Identity,
}

/// A profile, or why the model has none.
type Found = Result<Profile, String>;

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pool = args.questions.pool.as_deref().map(std::path::absolute).transpose()?;
    let (source, output) = (args.questions.load()?, Output::create(&args.out)?);
    let found = match &args.url {
        Some(url) => directly(url, &args.connection, source).await?,
        None => through_seller(&args.buyer, pool, source).await?,
    };
    let profile = match found {
        Ok(profile) => profile,
        Err(why) => {
            eprintln!("no profile was written: {why}");
            return Ok(ExitCode::FAILURE);
        }
    };
    output.write(&profile)?;
    match args.json {
        true => println!("{}", serde_json::to_string(&profile)?),
        false => println!("{}\nwrote {}", describe(&profile), args.out.display()),
    }
    Ok(ExitCode::SUCCESS)
}

async fn directly(url: &Url, connection: &Connection, source: Source) -> anyhow::Result<Found> {
    let (endpoint, Source { sample, mut own, .. }) = (connection.to(url, KEY_VARIABLE)?, source);
    own.shuffle(&mut rand::rng());
    let mut calibration = match own.is_empty() {
        true => Calibration::generated(&sample, rand::random())?,
        false => Calibration::of_items(own)?,
    };
    let show = |progress| eprintln!("calibrating: {progress}; {}", endpoint.tokens());
    let found = calibrate(&mut calibration, &endpoint, connection.parallel.into(), show).await?;
    eprintln!("cost: {} calls, {}", calibration.progress().calls, endpoint.tokens());
    Ok(found.map_err(|why| format!("the model shows no effort gap: {why}")))
}

/// The buyer logs its own progress, and keeps the result in its books for later deals.
async fn through_seller(
    identity: &Identity,
    pool: Option<PathBuf>,
    source: Source,
) -> anyhow::Result<Found> {
    let (mut config, signer): (Config, Signer) = identity.load("buyer")?;
    // The profile that the settings name may be the very one that is yet to be written.
    (config.audit.pool, config.audit.profile) = (pool, None);
    let buyer = super::buyer::start(config, signer).await?;
    let before = buyer.status().await?;
    let calibrated = buyer.calibrate(source.sample).await;
    let after = match tokio::time::timeout(CLOSING, settled(&buyer, &before)).await {
        Ok(status) => status?,
        Err(_) => {
            eprintln!("a deal is still open; `earnest buyer` will close it and return its deposit");
            buyer.status().await?
        }
    };
    buyer.shut_down().await;
    let (calls, spent) = (after.challenges - before.challenges, after.spent - before.spent);
    eprintln!("cost: {calls} calls, {}", Usd(spent));
    match calibrated {
        Err(Error::Unauditable(why)) => Ok(Err(why)),
        calibrated => Ok(Ok(calibrated?)),
    }
}

/// Waits until every deal that was opened since `before` is settled.
async fn settled(buyer: &Buyer, before: &Status) -> Result<Status, Error> {
    loop {
        let status = buyer.status().await?;
        let mut open = status.deals.iter().filter(|deal| deal.stage != Stage::Settled);
        if open.all(|deal| before.deals.iter().any(|earlier| earlier.id == deal.id)) {
            return Ok(status);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn describe(profile: &Profile) -> String {
    let Profile { model, with_effort, without_effort, .. } = profile;
    let [p0, p1] = [profile.p0, profile.p1].map(|rate| f64::from(Ratio(rate)));
    let questions = profile.difficulty.map_or("your own questions".into(), |difficulty| {
        format!("difficulty {difficulty} of {:?}", profile.families).to_lowercase()
    });
    format!(
        "{model} passed {with_effort} with effort and {without_effort} without, on {questions}: \
         p0 {p0}, p1 {p1}"
    )
}
