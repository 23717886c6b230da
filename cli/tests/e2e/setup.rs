//! `earnest init` and `earnest doctor`, and the commands of `docs/setup.md`.

use std::{fs, net::SocketAddr, os::unix::fs::PermissionsExt};

use earnest_escrow::Wallet;
use earnest_harness::manifest::Document;
use earnest_sandbox::{
    beacon::Beacon,
    chain::{Anvil, PATH_USD},
    model::SIMULATED,
    provider::{HOST, Model, Provider},
};
use earnest_signed::Signer;
use serde_json::Value;
use tokio::net::TcpListener;

use crate::{
    manual::{blocks, page},
    shell::Shell,
    support::printed,
};

const UPSTREAM_KEY: &str = "sk-the-providers-key";
const GEMINI: &str = "https://generativelanguage.googleapis.com/v1beta/openai";
pub const SOME_ADDRESS: &str = "0x00000000000000000000000000000000000000e5";

alloy::sol! {
    function transfer(address to, uint256 amount) returns (bool);
}

/// A shell in which `init` takes this provider's root certificate, and so asks no upstream for one.
pub fn shell_with_provider() -> (Shell, Provider) {
    let mut shell = Shell::new();
    let provider = Provider::new(shell.outside(), UPSTREAM_KEY, Model::simulated(&[], 1)).unwrap();
    shell.variables.push(("EARNEST_CA", provider.ca_path().display().to_string()));
    (shell, provider)
}

/// The checks that fail in a run of `doctor --json`, which must each say how to fix it.
async fn ailments(shell: &mut Shell, script: &str) -> Vec<String> {
    let output = shell.run(script).await;
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let report = printed(&output);
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    let failed = failed.inspect(|check| assert!(check["fix"].is_string(), "{check}"));
    failed.map(|check| check["name"].as_str().unwrap().into()).collect()
}

pub async fn any_port() -> (SocketAddr, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (listener.local_addr().unwrap(), listener)
}

#[tokio::test]
async fn the_manuals_commands_lead_from_nothing_to_a_verified_purchase_on_anvil() {
    let (mut shell, provider) = shell_with_provider();
    let (anvil, beacon) = (Anvil::start(0).await.unwrap(), Beacon::open(shell.outside()).unwrap());
    let (chain, chain_file) = (beacon.chain().clone(), shell.outside().join("chain.json"));
    fs::write(&chain_file, serde_json::to_vec(&chain).unwrap()).unwrap();
    let (drand, upstream) = (any_port().await, any_port().await);
    tokio::spawn(beacon.serve(drand.1));
    tokio::spawn(provider.clone().serve(upstream.1));
    let [notary, proxy, buyer] =
        [any_port().await, any_port().await, any_port().await].map(|(at, _)| at);

    // The page's first block is the user's own facts.
    let blocks = blocks("docs/setup.md");
    let [_facts, keys, rest @ ..] = &blocks[..] else { panic!("the page has no commands") };
    shell.variables.extend([
        ("EARNEST_RPC", anvil.rpc.to_string()),
        ("EARNEST_BEACON", chain_file.display().to_string()),
        ("EARNEST_DRAND", format!("http://{}", drand.0)),
        ("EARNEST_UPSTREAM_KEY_CUSTOM", UPSTREAM_KEY.into()),
        ("TOKEN", PATH_USD.to_string()),
        ("UPSTREAM", format!("https://{HOST}:{}", upstream.0.port())),
        ("MODEL", SIMULATED.into()),
        ("PRICE", "0.001".into()),
        ("NOTARY", notary.to_string()),
        ("PROXY", proxy.to_string()),
        ("BUYER", buyer.to_string()),
    ]);
    let faucet = Wallet::connect(anvil.rpc.clone(), &anvil.funder).await.unwrap();
    for account in shell.succeed(keys).await.lines() {
        let (to, amount) = (account.parse().unwrap(), 1_000_000_000_u64.try_into().unwrap());
        faucet.send(PATH_USD, transferCall { to, amount }).await.unwrap();
    }

    let said = shell.succeed(&rest.concat()).await;
    assert!(said.contains("chat.completion"), "{said}");
    assert!(said.contains("\nvalid: ") && !said.contains("FAIL"), "{said}");
    assert!(provider.served() > 20, "the model was not calibrated and screened");

    let elsewhere = "earnest init buyer --network tempo --escrow $TOKEN --upstream $UPSTREAM \
                     --proxy http://$PROXY --seller $TOKEN --budget 1";
    assert!(shell.refuse(elsewhere).await.contains("which is not that network"));

    for (script, expected) in [
        ("EARNEST_NOTARY_TOKEN=not-the-notarys-token earnest doctor seller", &["upstream"][..]),
        ("EARNEST_UPSTREAM_KEY_CUSTOM=sk-a-wrong-key-here! earnest doctor seller", &["key"]),
        ("EARNEST_UPSTREAM_KEY_CUSTOM= earnest doctor seller", &["secrets"]),
        ("earnest init key new.key >&2; earnest doctor seller --key new.key", &["balance", "bond"]),
        ("earnest doctor seller --set escrow=$TOKEN", &["chain"]),
        ("earnest doctor buyer --set seller=$TOKEN", &["seller", "bond"]),
        ("earnest doctor buyer --set drand=http://$PROXY", &["beacon"]),
        ("chmod 644 notary.key; earnest doctor", &["settings"]),
    ] {
        assert_eq!(ailments(&mut shell, &format!("{script} --json")).await, expected, "{script}");
    }
}

/// Makes all three roles' files. Nothing is started, and no host is contacted.
fn presets(upstream: &str, network: &str) -> String {
    let chain = format!("--upstream {upstream} --network {network} --escrow {SOME_ADDRESS}");
    format!(
        "earnest init notary --upstream {upstream}
         export EARNEST_NOTARY_TOKEN=$(cat seller.token) EARNEST_UPSTREAM_KEY_{}={UPSTREAM_KEY}
         earnest init seller {chain} --model m --input-rate 1 --output-rate 2.5 \\
           --max-input-tokens 1000 --max-output-tokens 100
         earnest init buyer {chain} --proxy https://seller.example --seller {SOME_ADDRESS} --budget 5",
        upstream.to_uppercase()
    )
}

#[tokio::test]
async fn each_preset_gives_files_that_fit_together_and_none_is_replaced() {
    for (upstream, url, header, network, chain_id) in [
        ("anthropic", "https://api.anthropic.com", "x-api-key", "tempo", 4217),
        ("deepinfra", "https://api.deepinfra.com/v1/openai", "authorization", "tempo", 4217),
        ("gemini", GEMINI, "authorization", "tempo", 4217),
        ("zai", "https://api.z.ai/api/paas/v4", "authorization", "tempo", 4217),
        ("openai", "https://api.openai.com", "authorization", "tempo-testnet", 42431),
        ("openrouter", "https://openrouter.ai/api", "authorization", "tempo-testnet", 42431),
    ] {
        let (mut shell, _) = shell_with_provider();
        shell.succeed("touch .env; chmod 644 .env").await;
        shell.succeed(&presets(upstream, network)).await;
        let text = shell.read("manifest.toml");
        let sold = Document::parse(&text).unwrap().upstreams.remove(upstream).unwrap();
        let credential = sold.credential.unwrap();
        assert_eq!((&*sold.url.to_string(), &*credential.header), (url, header));
        assert_eq!(credential.length, UPSTREAM_KEY.len());

        let trust: earnest_evidence::trust::Trust =
            serde_json::from_str(&shell.read("trust.json")).unwrap();
        let seller: Signer = shell.read("proxy.key").trim().parse().unwrap();
        let manifest = earnest_harness::Manifest::sign(text, &trust.domain, &seller).unwrap();
        assert_eq!((trust.check_manifest(&manifest), trust.domain.chain_id), (Ok(()), chain_id));
        for name in ["notary.key", "notary.toml", "seller.token", "proxy.key", "buyer.key", ".env"]
        {
            let mode = shell.dir.join(name).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600, "{name}");
        }

        let before = shell.read("notary.toml");
        let refusal = shell.refuse(&presets(upstream, network)).await;
        assert!(refusal.contains("notary.toml is already there"), "{refusal}");
        assert_eq!(shell.read("notary.toml"), before);
    }
}

/// A misspelt name's error lists the names that there are.
#[tokio::test]
async fn the_manual_has_every_setting_and_the_files_comments_are_settings() {
    let (mut shell, _) = shell_with_provider();
    shell.succeed(&presets("openai", "tempo-testnet")).await;
    shell.succeed("sed -i.old 's/^#\\([a-z]\\)/\\1/' *.toml").await;
    Document::parse(&shell.read("manifest.toml")).unwrap();
    toml::from_str::<earnest_notary::Config>(&shell.read("notary.toml")).unwrap();
    toml::from_str::<earnest_proxy::Config>(&shell.read("proxy.toml")).unwrap();
    toml::from_str::<earnest_buyer::Config>(&shell.read("buyer.toml")).unwrap();

    let page = page("docs/configuration.md");
    for (role, table) in [
        ("notary", ""),
        ("notary", "limits."),
        ("proxy", ""),
        ("proxy", "limits."),
        ("proxy", "tls."),
        ("proxy", "stock."),
        ("buyer", ""),
        ("buyer", "audit."),
    ] {
        let refusal = shell.refuse(&format!("earnest {role} --set {table}misspelt=1")).await;
        let (_, names) = refusal.split_once("unknown field `misspelt`, expected").expect(&refusal);
        for name in names.split('`').skip(1).step_by(2) {
            let mentions = [format!("`{table}{name}`"), format!("`{table}{name}.")];
            assert!(mentions.iter().any(|it| page.contains(it)), "{role}: {table}{name}");
        }
    }
    let trust: Value = serde_json::from_str(&shell.read("trust.json")).unwrap();
    for name in trust.as_object().unwrap().keys() {
        assert!(page.contains(&format!("| `{name}`")), "the trust file's {name}");
    }
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_dotenv_which_beats_the_file() {
    let (mut shell, _) = shell_with_provider();
    shell.succeed("earnest init notary --upstream https://127.0.0.1:1").await;
    let file = shell.dir.join("notary.toml");
    let windows = format!("\u{feff}{}", shell.read("notary.toml").replace('\n', "\r\n"));
    fs::write(&file, windows.replace("127.0.0.1\"", "FILE\"")).unwrap();

    // The notary refuses a host in capitals, and names it.
    let hosts = |name: &str| format!("'[{{name=\"{name}\"}}]'");
    let variable = |name| format!("EARNEST_NOTARY__HOSTS={}", hosts(name));
    for (script, winner) in [
        ("earnest notary".into(), "FILE"),
        (format!("cat >.env <<'END'\n{}\nEND\nearnest notary", variable("DOTENV")), "DOTENV"),
        (format!("{} earnest notary", variable("VARIABLE")), "VARIABLE"),
        (format!("{} earnest notary --set hosts={}", variable("VARIABLE"), hosts("FLAG")), "FLAG"),
    ] {
        let refusal = shell.refuse(&script).await;
        assert!(refusal.contains(&format!("host `{winner}`")), "{refusal}");
    }
    fs::write(&file, windows.replace("listen =", "lisen =")).unwrap();
    let refusal = shell.refuse("earnest notary").await;
    assert!(refusal.contains("notary.toml, line 3: unknown field `lisen`"), "{refusal}");
}

#[tokio::test]
async fn a_file_that_cannot_be_right_is_refused_before_any_connection() {
    let mut shell = Shell::new();
    let mut beacon = earnest_evidence::beacon::Chain::quicknet();
    beacon.genesis += 1;
    fs::write(shell.dir.join("beacon.json"), serde_json::to_vec(&beacon).unwrap()).unwrap();
    // Nothing answers here.
    let (address, listener) = any_port().await;
    drop(listener);

    let deploy = format!(
        "earnest init key my.key
         earnest deploy --rpc http://{address} --key my.key --token {SOME_ADDRESS} --beacon beacon.json"
    );
    let probe = format!("earnest probe https://{address} --ca beacon.json");
    for (script, cause) in [(deploy, "parameters hash to"), (probe, "holds no PEM certificate")] {
        let refusal = shell.refuse(&script).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_huge_settings_file_or_manifest_is_refused_within_a_gigabyte() {
    let (mut shell, _) = shell_with_provider();
    shell.succeed(&presets("openai", "tempo-testnet")).await;
    fs::write(shell.dir.join("huge.toml"), format!("a = [{}]", "1,".repeat(10 << 20))).unwrap();
    for command in [
        "notary --config huge.toml",
        "buyer --config huge.toml",
        "proxy --config huge.toml",
        "proxy --set manifest=huge.toml",
        "harness check huge.toml",
    ] {
        let refusal = shell.refuse(&format!("ulimit -d 1000000; earnest {command}")).await;
        assert!(refusal.contains("huge.toml: it is larger than 1048576 bytes"), "{refusal}");
    }
}
