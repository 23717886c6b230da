//! The buyer's modules form layers, in the order that `lib.rs` declares them.

use std::{fs, path::Path};

/// The source of a module, be it one file or a folder.
fn source(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap_or_default(),
    }
}

/// The first name of each path that starts at the crate's root.
fn imports(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut name, mut is_first) = (0, String::new(), true);
        for c in rest.chars() {
            if c.is_alphanumeric() || c == '_' {
                name.extend(is_first.then_some(c));
                continue;
            }
            is_first &= name.is_empty();
            names.extend((!name.is_empty()).then(|| std::mem::take(&mut name)));
            depth += i32::from(c == '{') - i32::from(c == '}');
            is_first |= depth == 1 && c == ',';
            if depth == 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn a_module_uses_only_the_layers_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (lib, mut above, mut seen) = (source(&root.join("lib")), Vec::new(), 0);
    for group in lib.split("\n\n") {
        let layer = group.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
        for module in layer.clone() {
            for used in imports(&source(&root.join(module))) {
                assert!(used == module || above.contains(&&*used), "{module} uses crate::{used}");
                seen += 1;
            }
        }
        above.extend(layer);
    }
    assert!(seen > above.len(), "only {seen} imports were found");
}
