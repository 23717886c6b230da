//! Moves harnesses that were written for real servers into the sandbox.

use std::path::Path;

use anyhow::Context;
use earnest_harness::manifest::Document;
use earnest_signed::B256;
use toml::{Table, Value};

use crate::{files::read_text, upstream::Upstream};

/// Adds the routes of the manifest in `file` to `manifest`. Its upstreams all become `upstream`,
/// and its sellers `supplier`.
pub(super) fn add_routes(
    manifest: &mut Table,
    file: &Path,
    upstream: &Upstream,
    supplier: Option<B256>,
) -> anyhow::Result<()> {
    let text = read_text(file)?;
    let parse = || anyhow::Ok((Document::parse(&text)?, text.parse::<Table>()?));
    let (document, table) = parse().with_context(|| format!("cannot use {}", file.display()))?;

    for (name, listed) in document.upstreams {
        let mut moved = Table::from_iter([("url".into(), upstream.origin.to_string().into())]);
        moved.extend(
            table["upstreams"][&name].get("allow").map(|allow| ("allow".into(), allow.clone())),
        );
        if let Some(mut credential) = listed.credential {
            credential.length = upstream.key.len();
            moved.insert("credential".into(), Value::try_from(credential)?);
        }
        section(manifest, "upstreams").entry(name).or_insert(moved.into());
    }
    for name in document.sellers.into_keys() {
        let digest = supplier.with_context(|| {
            format!("{} buys from {name:?}: give its manifest with --supplier", file.display())
        })?;
        let pin = Table::from_iter([("manifest".into(), digest.to_string().into())]);
        section(manifest, "sellers").insert(name, pin.into());
    }
    let routes = table.get("routes").and_then(Value::as_array).into_iter().flatten();
    let all = manifest.get_mut("routes").and_then(Value::as_array_mut);
    all.expect("the sandbox's manifest has routes").extend(routes.cloned());
    Ok(())
}

fn section<'a>(manifest: &'a mut Table, name: &str) -> &'a mut Table {
    let section = manifest.entry(name).or_insert(Table::new().into());
    section.as_table_mut().expect("the sandbox writes its sections as tables")
}
