//! `earnest init models` and `init seller`, with made-up price files in the real layouts.

use std::fs;

use earnest_harness::manifest::Document;
use toml::{Table, toml};

use crate::{
    setup::{SOME_ADDRESS, shell_with_provider},
    shell::Shell,
};

const LITELLM: &str = include_str!("prices/litellm.json");
const OPENROUTER: &str = include_str!("prices/openrouter.json");

fn shell() -> Shell {
    let (shell, _) = shell_with_provider();
    // As Notepad and PowerShell save them.
    let marked = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<_> = marked(OPENROUTER).encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(shell.dir.join("litellm.json"), marked(LITELLM)).unwrap();
    fs::write(shell.dir.join("openrouter.json"), wide).unwrap();
    shell
}

/// The models of the manifest that `init seller` writes, its text, and the notes.
async fn sell(upstream: &str, flags: &str) -> (Table, String, String) {
    let (mut shell, name) = (shell(), upstream.to_uppercase());
    let script = format!(
        "earnest init notary --upstream {upstream}
         EARNEST_NOTARY_TOKEN=token EARNEST_UPSTREAM_KEY_{name}=key earnest init seller \\
           --network tempo --escrow {SOME_ADDRESS} --upstream {upstream} {flags} 2>notes || cat notes >&2
         earnest init models --upstream {upstream} {flags} >tables"
    );
    shell.succeed(&script).await;
    let (manifest, tables) = (shell.read("manifest.toml"), shell.read("tables"));
    Document::parse(&manifest).unwrap();
    assert!(manifest.contains(&tables), "{tables}");
    let models = tables.parse::<Table>().unwrap().remove("models").unwrap();
    (models.try_into().unwrap(), manifest, shell.read("notes"))
}

#[tokio::test]
async fn caches_tiers_multipliers_and_searches_are_imported_with_the_margin() {
    let flags = "--prices litellm.json --margin 10% --model poet-latest";
    let (models, _, notes) = sell("anthropic", flags).await;
    let expected = toml! {
        [poet-latest]
        answers_as = ["poet-4"]
        rates = { input = "3.30", output = "16.50", cache_read = "0.33", cache_write = "4.125", cache_write_1h = "6.60", max_input_tokens = 1000000, max_output_tokens = 64000 }
        tiers = [{ above_input_tokens = 200000, input = "6.60", output = "24.75", cache_read = "0.66", cache_write = "8.25", cache_write_1h = "13.20" }]
        multipliers = { fast = "6", us = "1.1" }
        uses = { web_search = "0.011" }
    };
    assert_eq!(models, expected);
    assert!(!notes.contains("note:"), "{notes}");
}

#[tokio::test]
async fn what_a_manifest_cannot_state_is_left_out_and_named() {
    let flags = "--prices litellm.json --model twin-2.5 --model vector-1";
    let (models, manifest, notes) = sell("gemini", flags).await;
    let expected = toml! {
        ["twin-2.5"]
        ignores_output_limit = true
        rates = { input = "1.00", output = "8.00", cache_read = "0.10", max_input_tokens = 1048576, max_output_tokens = 65536 }
        multipliers = { priority = "1.8" }
        [vector-1]
        rates = { input = "0.02", max_input_tokens = 2048 }
    };
    assert_eq!(models, expected);
    for said in
        ["`flex` gets no discount", "web search is refused", "audio_token`", "on 2999-01-01"]
    {
        assert!(notes.contains(said), "{said}: {notes}");
    }
    for path in ["/chat/completions", "/embeddings"] {
        assert!(manifest.contains(&format!("\"/v1{path}\"\nupstream_path = \"{path}\"")));
    }
}

#[tokio::test]
async fn an_override_in_openrouters_list_is_a_tier_that_inherits_what_it_leaves_out() {
    let flags = "--prices openrouter.json --margin 2.5% --model acme/big --model acme/vector";
    let (models, ..) = sell("openrouter", flags).await;
    let expected = toml! {
        ["acme/big"]
        ignores_output_limit = true
        answers_as = ["acme/big-1-20260101"]
        rates = { input = "2.05", output = "10.25", cache_read = "0.205", max_input_tokens = 400000, max_output_tokens = 400000 }
        tiers = [
            { above_input_tokens = 100000, input = "4.10", output = "10.25", cache_read = "0.205" },
            { above_input_tokens = 200000, input = "4.10", output = "20.50", cache_read = "0.205" },
        ]
        uses = { web_search = "0.005125" }
        ["acme/vector"]
        rates = { input = "0.01025", max_input_tokens = 8192 }
    };
    assert_eq!(models, expected);
}

#[tokio::test]
async fn a_doubtful_price_is_an_error_that_names_the_model_the_field_and_the_way_out() {
    let mut shell = shell();
    for (upstream, file, model, field, way_out) in [
        ("openai", "litellm", "twin-2.5", "no entry", "\"gemini/twin-2.5\""),
        ("openai", "litellm", "doubled", "entries for it differ", "--model MODEL=ENTRY"),
        ("openai", "litellm", "repeated", "listed twice", "correct the file"),
        ("openai", "litellm", "no-output", "`output_cost_per_token` is missing", "by flags"),
        ("openai", "litellm", "free", "`input_cost_per_token` is zero", "by flags"),
        ("openai", "litellm", "half-tier", "`output_cost_per_token_above_128k_tokens`", "by flags"),
        ("openai", "litellm", "no-limit", "`max_output_tokens`", "--max-output-tokens"),
        ("openai", "litellm", "thinker", "`output_cost_per_reasoning_token`", "--ignore-field"),
        ("openai", "litellm", "painter", "`mode`", "by flags"),
        ("anthropic", "litellm", "poet-0", "`cache_creation_input_token_cost`", "--ignore-field"),
        ("deepinfra", "openrouter", "acme/big", "no entry", "--model MODEL=ENTRY"),
        ("openrouter", "openrouter", "openrouter/auto", "`prompt` is negative", "by flags"),
        ("openrouter", "openrouter", "acme/tolled", "`request`", "--ignore-field request"),
        ("openrouter", "openrouter", "acme/hourly", "`utc_start`", "--ignore-field utc_start"),
    ] {
        let command = format!("earnest init models --upstream {upstream} --prices {file}.json");
        let refusal = shell.refuse(&format!("{command} --model {model}")).await;
        assert!([model, field, way_out].iter().all(|part| refusal.contains(part)), "{refusal}");
    }
    for (upstream, flags, rate) in [
        ("openai", "litellm.json --model mine=gemini/twin-2.5", "1.00"),
        ("openai", "litellm.json --model no-limit --max-output-tokens 5", "1.00"),
        ("https://localhost", "litellm.json --model ranged", "0.40"),
        ("openrouter", "openrouter.json --model acme/tolled --ignore-field request", "1.00"),
        ("openrouter", "openrouter.json --model acme/hourly --ignore-field utc_start", "1.00"),
    ] {
        let command = format!("earnest init models --upstream {upstream} --prices {flags}");
        let tables = shell.succeed(&command).await;
        assert!(tables.contains(&format!("rates = {{ input = \"{rate}\"")), "{tables}");
    }
}

#[tokio::test]
async fn flags_state_cache_rates_embeddings_and_a_flat_prices_limits() {
    let limits = "--max-input-tokens 9000 --max-output-tokens 90";
    let rates = "--input-rate 2 --output-rate 10 --cache-read-rate .2 --cache-write-rate 2.5";
    let (models, _, notes) = sell("anthropic", &format!("--model m {rates} {limits}")).await;
    let expected = toml! {
        m.rates = { input = "2.00", output = "10.00", cache_read = "0.20", cache_write = "2.50", max_input_tokens = 9000, max_output_tokens = 90 }
    };
    assert_eq!(models, expected);
    assert!(notes.contains("a one-hour cache is refused"), "{notes}");

    let (models, ..) = sell("zai", &format!("--model m --price 0.01 {limits}")).await;
    assert_eq!(
        models,
        toml!(m = { flat = "0.01", max_input_tokens = 9000, max_output_tokens = 90 })
    );

    let embeddings = "--model m --embeddings --input-rate 1 --max-input-tokens 9000";
    let (_, manifest, _) = sell("openai", embeddings).await;
    assert!(manifest.contains("/v1/embeddings") && !manifest.contains("/v1/chat"));

    let mut shell = shell();
    for (flags, error) in [
        ("--model m --price 0.01", "--max-output-tokens"),
        (&format!("--model m --price 1 --margin 5% {limits}"), "cannot be used with"),
        (&format!("--model m --price 1 --cache-read-rate 1 {limits}"), "cannot be used with"),
        (&format!("--model m --input-rate 1 {limits}"), "--output-rate"),
        ("--model m --prices litellm.json --margin 0.1", "such as 10%"),
        (embeddings, "has no embeddings"),
    ] {
        let refusal =
            shell.refuse(&format!("earnest init models --upstream anthropic {flags}")).await;
        assert!(refusal.contains(error), "{refusal}");
    }
}
