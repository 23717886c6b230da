//! Reads `vectors/leg/`. The fuzz targets use this file too.

use earnest_leg::{Anchors, CertificateDer, Leg, Request, SealKey};
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, from_value};

pub struct Vector {
    pub json: Value,
    pub root: CertificateDer<'static>,
    pub request: Request,
    pub leg: Leg,
}

impl Vector {
    pub fn named(name: &str) -> Self {
        let text = std::fs::read_to_string(format!("{}/{name}.json", folder())).unwrap();
        let json: Value = serde_json::from_str(&text).unwrap();
        let field = |name: &str| json["request"][name].clone();
        let text = |name| from_value::<String>(field(name)).unwrap();
        let request = Request {
            method: text("method").parse().unwrap(),
            host: text("host"),
            port: from_value(field("port")).unwrap(),
            path: text("path"),
            headers: from_value(field("headers")).unwrap(),
            body: text("body").into(),
            credential: from_value(field("credential")).unwrap(),
            binding: text("binding"),
        };
        let root =
            CertificateDer::from_pem_slice(json["root"].as_str().unwrap().as_bytes()).unwrap();
        Self { root, request, leg: from_value(json["leg"].clone()).unwrap(), json }
    }

    pub fn all() -> Vec<Self> {
        let mut paths: Vec<_> =
            std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| Self::named(path.file_stem().unwrap().to_str().unwrap())).collect()
    }

    /// Trusts the vector's root, its notary and `others`.
    pub fn anchors(&self, others: &[SealKey]) -> Anchors {
        let notary = from_value(self.json["notary"].clone()).unwrap();
        Anchors::new(&[&[notary], others].concat(), std::slice::from_ref(&self.root)).unwrap()
    }
}

fn folder() -> &'static str {
    concat!(env!("CARGO_MANIFEST_DIR"), "/../vectors/leg")
}
