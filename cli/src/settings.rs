//! A role's settings: flags, then the environment, then the file.

use std::{path::Path, str::FromStr};

use anyhow::{anyhow, bail};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, Deserializer, Error};

use crate::files;

/// A string this long may be a token or hold a password, so no error repeats it.
const SECRET_LENGTH: usize = 16;

/// A setting that is given outside the file.
#[derive(Clone)]
pub struct Override {
    /// The flag or variable that gave it.
    source: String,
    name: String,
    value: String,
    /// Whether the value is a string as it stands, and not TOML.
    is_text: bool,
}

/// Reads `file` with the environment's settings for `role` over it, and `flags` over those.
pub fn read<T: DeserializeOwned>(file: &Path, role: &str, flags: &[Override]) -> anyhow::Result<T> {
    let prefix = format!("EARNEST_{}__", role.to_uppercase());
    let variables = std::env::vars_os().filter_map(|(variable, value)| {
        let variable = variable.into_string().ok()?;
        let name = variable.strip_prefix(&prefix)?.to_lowercase().replace("__", ".");
        Some(Override::new(variable, &name, &value.to_string_lossy()))
    });
    resolve(file, &files::settings_text(file)?, variables.chain(flags.iter().cloned()).collect())
}

/// Reads `text`, which is from `file`. An error gives only a line's number, as it may hold a secret.
pub fn resolve<T: DeserializeOwned>(
    file: &Path,
    text: &str,
    mut overrides: Vec<Override>,
) -> anyhow::Result<T> {
    loop {
        // Each override is a document that starts where the last ends, so that an error's offset
        // tells whose it is.
        let mut documents = vec![text.to_owned()];
        for given in &overrides {
            let start = documents.last().map_or(0, String::len) + 1;
            documents.push(" ".repeat(start) + &given.to_toml());
        }
        let error = match deserialize(&documents) {
            Ok(settings) => return Ok(settings),
            Err(error) => error,
        };
        let span = error.span().unwrap_or_default();
        let index = documents.iter().position(|document| span.start <= document.len()).unwrap_or(0);
        let problem = match documents[index].get(span.clone()).and_then(long_string) {
            Some(secret) => error.message().replace(secret, "..."),
            None => error.message().to_owned(),
        };
        let Some(given) = index.checked_sub(1).map(|index| &mut overrides[index]) else {
            let line = 1 + text[..span.start].matches('\n').count();
            bail!("{}, line {line}: {problem}", file.display());
        };
        // What reads as a number may be dollars or an address, which are strings.
        if given.is_text || given.value.starts_with(['[', '{']) {
            bail!("{}: {problem}", given.source);
        }
        given.is_text = true;
    }
}

fn deserialize<T: DeserializeOwned>(documents: &[String]) -> Result<T, Error> {
    let mut settings = DeTable::parse(&documents[0])?;
    for document in &documents[1..] {
        merge(settings.get_mut(), DeTable::parse(document)?.into_inner());
    }
    T::deserialize(Deserializer::from(settings))
}

fn merge<'a>(under: &mut DeTable<'a>, over: DeTable<'a>) {
    for (key, mut value) in over {
        match (under.get_mut(&key).map(|old| old.get_mut()), value.get_mut()) {
            (Some(DeValue::Table(old)), DeValue::Table(new)) => merge(old, std::mem::take(new)),
            _ => drop(under.insert(key, value)),
        }
    }
}

fn long_string(toml: &str) -> Option<&str> {
    let string = toml.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    (string.len() >= SECRET_LENGTH).then_some(string)
}

impl Override {
    fn new(source: String, name: &str, value: &str) -> Self {
        let (name, value) = (name.trim().to_owned(), value.trim().to_owned());
        Self { source, is_text: DeValue::parse(&value).is_err(), name, value }
    }

    fn to_toml(&self) -> String {
        match self.is_text {
            true => format!("{} = {}", self.name, toml::Value::from(self.value.as_str())),
            false => format!("{} = {}", self.name, self.value),
        }
    }
}

impl FromStr for Override {
    type Err = anyhow::Error;

    fn from_str(flag: &str) -> anyhow::Result<Self> {
        let (name, value) = flag.split_once('=').ok_or_else(|| anyhow!("expected NAME=VALUE"))?;
        Ok(Self::new(format!("--set {name}"), name, value))
    }
}

#[cfg(test)]
mod tests {
    use earnest_money::Usd;
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        budget: Usd,
        #[serde(default)]
        tokens: Vec<String>,
        audit: Audit,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Audit {
        enabled: bool,
        difficulty: u8,
    }

    const FILE: &str = "budget = \"1\"\r\n[audit]\r\nenabled = true\r\ndifficulty = 3\r\n";

    fn resolved(text: &str, flags: &[&str]) -> Result<Settings, String> {
        let flags = flags.iter().map(|flag| flag.parse().unwrap()).collect();
        resolve(Path::new("buyer.toml"), text, flags).map_err(|error| error.to_string())
    }

    #[test]
    fn the_last_override_wins_as_whatever_type_its_setting_has() {
        let flags = ["budget=2", "audit.difficulty=5", "tokens=['a']", "budget=2.5"];
        let audit = Audit { enabled: true, difficulty: 5 };
        let expected = Settings { budget: Usd(2_500_000), tokens: vec!["a".into()], audit };
        assert_eq!(resolved(FILE, &flags), Ok(expected));
    }

    #[test]
    fn an_error_names_its_line_or_its_flag_and_repeats_no_secret() {
        for (text, flags, error) in [
            (
                &*format!("{FILE}enabeld = 1"),
                &["budget=2"][..],
                "buyer.toml, line 5: unknown field `enabeld`",
            ),
            ("budget = ", &["budget=2"], "buyer.toml, line 1: "),
            (
                FILE,
                &["audit.enabeld=1", "budget=2"],
                "--set audit.enabeld: unknown field `enabeld`",
            ),
            (
                FILE,
                &["budget=2", "audit.enabled=no"],
                "--set audit.enabled: invalid type: string \"no\"",
            ),
            (
                FILE,
                &["tokens=a-token-of-some-length"],
                "--set tokens: invalid type: string \"...\"",
            ),
            (FILE, &["two words=1"], "--set two words: "),
        ] {
            let given = resolved(text, flags).unwrap_err();
            assert!(given.starts_with(error), "{given}");
        }
    }
}
