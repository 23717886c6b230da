//! A buyer and a seller who sign whatever a test asks, with a real notary and provider between them.

use std::{
    future,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::UNIX_EPOCH,
};

use earnest_evidence::{
    beacon::Pulse,
    dispute::{Bundle, Claim, Entry, Refusal, SignedTerms, Stage, judge},
    grader::Grader,
    item::Item,
    pool::{Pool, Schedule, nonce},
};
use earnest_harness::{
    Inspection, Legs, Manifest, Purchase, delivery,
    graph::{Need, Task},
    verify,
};
use earnest_leg::{Credential, NotaryLink, Prover, ProverConfig, UpstreamReply};
use earnest_llm::Call;
use earnest_money::Usd;
use earnest_notary::{Config, Host, NotaryKey};
use earnest_sandbox::{
    beacon::Beacon,
    model::SIMULATED,
    provider::{Effort, HOST, Model, Provider},
};
use earnest_signed::{Address, Audit, B256, Domain, Order, Ruling, Signed, Signer, Terms};
use serde_json::json;
use tokio::net::TcpListener;

const DOMAIN: Domain = Domain { chain_id: 1, contract: Address::repeat_byte(1) };
const API_KEY: &str = "sk-for-the-sandbox-only";
const TOKEN: &str = "token-for-the-sandbox-only";
const DAY: u64 = 24 * 60 * 60;

/// One deal. A test may change its public fields, and later orders follow the change.
pub struct Market {
    pub buyer: Signer,
    pub seller: Signer,
    pub manifest: Manifest,
    pub terms: Terms,
    pub pool: Pool,
    pub beacon: Beacon,
    notary: Address,
    prover: Prover,
    skimming: Arc<AtomicBool>,
    next_number: AtomicU64,
}

impl Market {
    pub const PRICE: u64 = 1_000;

    pub async fn open() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let pool = Pool::new((0..40).map(item).collect()).unwrap();
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs();

        // Round 1 is days old, and the deal's round is far from any date that the test runs on.
        let origin = json!({"seed": B256::repeat_byte(1), "genesis": now - 2 * DAY});
        std::fs::write(dir.path().join("beacon.json"), origin.to_string()).unwrap();
        let beacon = Beacon::open(dir.path()).unwrap();
        let round = beacon.chain().first_round_at_or_after(now + 2 * DAY);

        let skimming = Arc::new(AtomicBool::new(false));
        let switch = skimming.clone();
        let effort =
            move |_| future::ready(if switch.load(Relaxed) { Effort::Skim } else { Effort::Full });
        let provider =
            Provider::new(dir.path(), API_KEY, Model::simulated(pool.items(), 1)).unwrap();
        let roots = std::fs::read_to_string(provider.ca_path()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(provider.with_effort(effort).serve(listener));

        let (link, notary) = start_notary(port, &beacon).await;
        let (buyer, seller) = (Signer::generate(), Signer::generate());
        let manifest =
            Manifest::sign(manifest(&roots, port, &link, notary), &DOMAIN, &seller).unwrap();
        // With no warm connections, a leg opens when it is asked for.
        let config =
            ProverConfig { max_warm: 0, ..ProverConfig::new(link, manifest.roots().into()) };
        let prover = Prover::new(config).unwrap();
        let terms = Terms {
            buyer: buyer.address(),
            seller: seller.address(),
            notaries: vec![notary],
            manifest: manifest.digest(),
            model: SIMULATED.into(),
            expiry: now + 3 * DAY,
            audit: Audit {
                poolRoot: pool.root(),
                poolSize: pool.len(),
                p0: 500_000,
                p1: 100_000,
                invAlpha: 4,
                invBeta: 4,
                beacon: beacon.chain().hash,
                round,
            },
            ..Terms::default()
        };
        let next_number = AtomicU64::new(1);
        Self { buyer, seller, manifest, terms, pool, beacon, notary, prover, skimming, next_number }
    }

    pub fn domain(&self) -> &Domain {
        &DOMAIN
    }

    pub fn deal(&self) -> B256 {
        DOMAIN.digest(&self.terms)
    }

    pub fn pulse(&self) -> Pulse {
        self.beacon.pulse(self.terms.audit.round)
    }

    pub fn signed_terms(&self) -> SignedTerms {
        let [buyer_signature, seller_signature] = [&self.buyer, &self.seller]
            .map(|party| party.sign(&DOMAIN, self.terms.clone()).signature);
        SignedTerms { terms: self.terms.clone(), buyer_signature, seller_signature }
    }

    pub fn bundle(&self, claim: Claim) -> Bundle {
        Bundle::new(&self.manifest, Some(self.signed_terms()), claim)
    }

    /// The notary's ruling, on the bundle as it would come over the wire.
    pub fn judge(&self, bundle: &Bundle) -> Result<Ruling, Refusal> {
        let bundle = Bundle::from_json(&serde_json::to_vec(bundle).unwrap())?;
        let (domain, ruling) = judge(&bundle, self.beacon.chain(), self.notary)?;
        assert_eq!(domain, DOMAIN);
        Ok(ruling)
    }

    /// Entries from position 1: `1` is a pass, `0` a failure, and `-` is left out.
    pub async fn run(&self, stage: Stage, outcomes: &str) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (position, outcome) in
            (1..).zip(outcomes.chars()).filter(|(_, outcome)| *outcome != '-')
        {
            entries.push(self.challenge(stage, position, outcome == '1').await);
        }
        entries
    }

    /// The scheduled item, answered rightly or wrongly.
    pub async fn challenge(&self, stage: Stage, position: u32, pass: bool) -> Entry {
        let randomness = self.beacon.chain().verify(self.terms.audit.round, &self.pulse()).unwrap();
        let schedule = Schedule::new(self.pool.root(), self.pool.len(), &randomness).unwrap();
        let index = match stage {
            Stage::Screen => schedule.screen(position).unwrap(),
            Stage::Audit => schedule.audit(position).unwrap(),
        };
        let (item, proof) =
            (self.pool.item(index).unwrap().clone(), self.pool.prove(index).unwrap());
        self.skimming.store(!pass, Relaxed);
        // The simulated model makes the odd mistake, and this seller lets an order run again.
        for _ in 0..10 {
            let purchase = self.order(&item.call, |order| order.nonce = nonce(&item, index)).await;
            let verified = verify(&self.manifest, &purchase).unwrap();
            if item.passes(verified.answer().completion.as_ref().unwrap()) == pass {
                return Entry { position, item, proof, purchase };
            }
        }
        panic!("the model does not answer as it is told");
    }

    /// A real request.
    pub async fn buy(&self, edit: impl FnOnce(&mut Order)) -> Purchase {
        self.order(&ask("Hello"), edit).await
    }

    pub async fn order(&self, call: &Call, edit: impl FnOnce(&mut Order)) -> Purchase {
        let mut order = Order {
            deal: self.deal(),
            buyer: self.buyer.address(),
            number: self.next_number.fetch_add(1, Relaxed),
            nonce: B256::new(rand::random()),
            manifest: self.manifest.digest(),
            request: call.digest(),
            maxPrice: 10 * Self::PRICE,
            deadline: u64::MAX,
            ..Order::default()
        };
        edit(&mut order);
        self.sell(call.clone(), self.buyer.sign(&DOMAIN, order)).await
    }

    /// Runs an order through the notary, and signs the receipt that is true of it.
    pub async fn sell(&self, call: Call, order: Signed<Order>) -> Purchase {
        let (quote, digest) = (self.manifest.quote(&call).unwrap(), order.digest(&DOMAIN));
        // An honest seller would sign nothing for a late call.
        let heedless = Order { deadline: u64::MAX, ..order.message.clone() };
        let mut inspection =
            Inspection::new(&self.manifest, &call, quote, &heedless, digest).unwrap();
        let mut legs = Legs::default();
        if let Some(task) = inspection.task() {
            legs = self.prove(task).await;
            for step in delivery::steps(&legs) {
                inspection.push(&step).unwrap();
            }
        }
        while let Some(graph) = inspection.graph()
            && let [Need::Leg(task)] = &*graph.needs()
        {
            let leg = self.prove(Task::clone(task)).await;
            graph.supply(&task.node, &mut leg.clone()).unwrap();
            legs.merge(leg);
        }
        let (receipt, _) = inspection.receipt(digest, &legs).unwrap();
        Purchase { call, order, legs, receipt: self.seller.sign(&DOMAIN, receipt) }
    }

    async fn prove(&self, task: Task) -> Legs {
        let key = Credential::new(API_KEY.into()).unwrap();
        match self.prover.call(&task.request, Some(&key)).await.unwrap() {
            UpstreamReply::Attested(reply) => {
                Legs::from([(task.node, reply.into_leg().await.unwrap())])
            }
            refused => panic!("{refused:?}"),
        }
    }
}

fn item(n: u8) -> Item {
    let call = ask(&format!("What is the square of {n}?"));
    let answer = u32::from(n).pow(2).to_string();
    Item { call, answer, grader: Grader::Number, salt: B256::repeat_byte(n) }
}

pub fn ask(prompt: &str) -> Call {
    let body = json!({"model": SIMULATED, "messages": [{"role": "user", "content": prompt}]});
    Call::post("/v1/chat/completions", body.to_string())
}

async fn start_notary(upstream_port: u16, beacon: &Beacon) -> (NotaryLink, Address) {
    let (key, listener) = (NotaryKey::generate(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let listen = listener.local_addr().unwrap();
    let config = Config {
        listen,
        monitor: None,
        tokens: vec![TOKEN.into()],
        hosts: vec![Host { name: HOST.into(), port: upstream_port, local: true }],
        limits: Default::default(),
        beacon: beacon.chain().clone(),
    };
    tokio::spawn(earnest_notary::serve(listener, config, key.clone(), Default::default()));
    (
        NotaryLink { address: listen.to_string(), key: key.seal_key(), token: TOKEN.into() },
        key.address(),
    )
}

fn manifest(roots: &str, upstream_port: u16, notary: &NotaryLink, ruling_key: Address) -> String {
    let NotaryLink { address, key: seal_key, .. } = notary;
    let (key_length, price) = (API_KEY.len(), json!(Usd(Market::PRICE)));
    format!(
        r#"
        verifier = 2
        roots = {roots:?}
        notaries = [{{ address = "{address}", seal_key = "{seal_key}", ruling_key = "{ruling_key}" }}]
        routes = [{{ path = "/v1/chat/completions", forward = "provider" }}]
        models.{SIMULATED} = {{ flat = {price}, max_input_tokens = 1000, max_output_tokens = 1000, enforced_upstream = true }}

        [upstreams.provider]
        url = "https://{HOST}:{upstream_port}"
        credential = {{ header = "authorization", prefix = "Bearer ", length = {key_length} }}
        tells_date = false
        "#
    )
}
