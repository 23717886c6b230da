//! All that follows the handshake: the client's records, and the server's TLS messages, frames and
//! HPACK.

#![no_main]

use earnest_fuzz::{CLIENT, PING, ScriptedRecord, pick, records};
use earnest_leg::{
    Event, fuzzing,
    record::{APPLICATION_DATA, Secret},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((vector, suite, steps)) = pick(input) else { return };
    let secret = Secret::new(suite, &vector.leg.opening.body_secret).unwrap();
    let _ = fuzzing::read_request(records(&steps, CLIENT, &secret), &vector.request, &secret);

    let read = |steps: &[ScriptedRecord]| fuzzing::read_response(records(steps, 0, &secret), &secret, PING);
    let response = read(&steps);
    if let Ok(events) = &response {
        let [Event::Head { status: 200..300, .. }, body @ .., Event::End] = &events[..] else {
            panic!("{events:?}")
        };
        assert!(body.iter().all(|event| matches!(event, Event::Data(data) if !data.is_empty())));
    }

    // Where the server ends its records must not change what they say.
    let mut halved = Vec::new();
    for step in steps {
        let (first, second) = step.content.split_at(step.content.len() / 2);
        if (step.flags, step.kind) == (0, APPLICATION_DATA) {
            halved.extend([first, second].map(|content| ScriptedRecord { content, ..step }));
        } else {
            halved.push(step);
        }
    }
    assert_eq!(read(&halved).ok(), response.ok());
});
