//! Records, hellos, the encrypted flights, and the certificate messages behind Finished.

#![no_main]

use earnest_fuzz::{CLIENT, pick, records};
use earnest_leg::{fuzzing, record::Secret};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((vector, suite, steps)) = pick(input) else { return };
    let (opening, host) = (&vector.leg.opening, &vector.request.host);
    if let [certificate, verify] = steps[..] {
        let (anchors, time) = (vector.anchors(&[]), vector.leg.seal.seal.opened_at_ms / 1000);
        assert!(
            fuzzing::authenticate(&anchors, host, time, [certificate.content, verify.content])
                .is_err()
        );
    } else {
        let client =
            records(&steps, CLIENT, &Secret::new(suite, &opening.client_handshake).unwrap());
        let server = records(&steps, 0, &Secret::new(suite, &opening.server_handshake).unwrap());
        let _ = fuzzing::read_handshake(client, server, host, opening);
    }
});
