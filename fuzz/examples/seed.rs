//! Turns the vectors into each target's first inputs, in `corpus/`.

use std::fs;

use bytes::{Bytes, BytesMut};
use earnest_leg::{
    link::{Closure, Message},
    record::{Cipher, HANDSHAKE, Records, Secret},
};

use earnest_fuzz::{CLIENT, PING, RAW, RESTART, ScriptedRecord, UPDATE, Vector, suite};

fn main() {
    for (index, vector) in Vector::all().iter().enumerate() {
        let script = |steps: &[Vec<u8>]| [vec![index as u8], steps.concat()].concat();
        let Scripts { handshake, flight, exchange } = scripts(vector);
        let leg = &vector.leg;
        let mut messages = BytesMut::new();
        Message::Dial { host: vector.request.host.clone(), port: 443 }.encode(&mut messages);
        Message::Sealed(leg.seal.clone().into(), "records".into()).encode(&mut messages);
        Message::Closed { reason: Closure::Idle, forwarded: 1 }.encode(&mut messages);
        let seeds = [
            ("handshake", script(&handshake)),
            ("handshake", script(&identity(&flight))),
            ("exchange", script(&exchange)),
            ("encodings", messages.into()),
            ("encodings", leg.seal.to_bytes()),
            ("encodings", leg.opening.to_bytes()),
            ("encodings", leg.seal.notary.to_string().into()),
            ("encodings", "api.test|/v1?a=b|accept|*/*|authorization|Bearer |200".into()),
        ];
        for (number, (target, seed)) in seeds.into_iter().enumerate() {
            let folder = format!("{}/corpus/{target}", env!("CARGO_MANIFEST_DIR"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(format!("{folder}/seed-{index}-{number}"), seed).unwrap();
        }
    }
}

#[derive(Default)]
struct Scripts {
    handshake: Vec<Vec<u8>>,
    /// The server's encrypted handshake messages.
    flight: Vec<u8>,
    exchange: Vec<Vec<u8>>,
}

fn scripts(vector: &Vector) -> Scripts {
    let (leg, opening, suite) = (&vector.leg, &vector.leg.opening, suite(vector));
    let secret = |bytes: &[u8]| Secret::new(suite, bytes).unwrap();
    let head = Cipher::new(suite, &opening.head_key, &opening.head_iv).unwrap();
    let (body, response) = (secret(&opening.body_secret), secret(&opening.response_secret));
    let client =
        [secret(&opening.client_handshake).cipher(), head, body.cipher(), body.next().cipher()];
    let server =
        [secret(&opening.server_handshake).cipher(), response.cipher(), response.next().cipher()];

    let mut scripts = Scripts::default();
    scripts.add(CLIENT, &leg.client, client.into());
    scripts.add(0, &leg.server, server.into());
    scripts
}

impl Scripts {
    /// Decrypts one side with its ciphers, which come in the order that it used them.
    fn add(&mut self, side: u8, stream: &Bytes, mut ciphers: Vec<Cipher>) {
        let mut epoch = 0;
        for record in Records::from(stream.clone()) {
            let decrypted = (epoch..ciphers.len())
                .find_map(|epoch| Some((epoch, ciphers[epoch].decrypt(&record)?)));
            let mut step = ScriptedRecord { flags: side | RAW, kind: 0, content: &record }.to_bytes();
            if let Some((found, mut plaintext)) = decrypted {
                epoch = found;
                let echo = plaintext
                    .content
                    .windows(9)
                    .position(|header| header == [0, 0, 8, 6, 1, 0, 0, 0, 0]);
                if let Some(start) = echo.filter(|_| side != CLIENT) {
                    plaintext.content[start + 9..][..8].copy_from_slice(&PING);
                }
                let update = match (plaintext.kind, plaintext.content.first(), side, epoch) {
                    (HANDSHAKE, Some(24), CLIENT, 1) => RESTART,
                    (HANDSHAKE, Some(24), ..) => UPDATE,
                    _ => 0,
                };
                step = ScriptedRecord {
                    flags: side | update,
                    kind: plaintext.kind,
                    content: &plaintext.content,
                }
                .to_bytes();
                if (side, epoch) == (0, 0) {
                    self.flight.extend(plaintext.content);
                }
            }
            if epoch == 0 { &mut self.handshake } else { &mut self.exchange }.push(step);
        }
    }
}

/// The bodies of the flight's Certificate and CertificateVerify messages, as two steps.
fn identity(mut flight: &[u8]) -> Vec<Vec<u8>> {
    let mut steps = Vec::new();
    while let &[kind, _, high, low, ref rest @ ..] = flight {
        let content;
        (content, flight) = rest.split_at(usize::from(u16::from_be_bytes([high, low])));
        steps.extend(matches!(kind, 11 | 15).then(|| ScriptedRecord { flags: 0, kind, content }.to_bytes()));
    }
    steps
}
