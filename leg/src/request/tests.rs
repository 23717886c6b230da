use super::*;

fn request() -> Request {
    Request {
        method: Method::POST,
        host: "api.test".into(),
        port: 443,
        path: "/v1?a=b".into(),
        headers: Vec::new(),
        body: "body".into(),
        credential: Some(CredentialShape {
            header: "Authorization".into(),
            prefix: "Bearer ".into(),
            length: 3,
        }),
        binding: "order".into(),
    }
}

/// The fields that a server decodes, if the hidden bytes are all `k`.
fn decoded(request: &Request) -> Vec<String> {
    let hidden = vec![b'k'; request.credential.as_ref().map_or(0, |shape| shape.length)];
    let frames = [request.head().unwrap(), hidden].concat();
    let (header, block) = frames[frame::HEADER..].split_at(frame::HEADER);
    assert_eq!(header, frame::header(block.len(), frame::HEADERS, frame::END_HEADERS, 1));
    let fields = loona_hpack::Decoder::new().decode(block).unwrap();
    fields
        .into_iter()
        .map(|(name, value)| String::from_utf8([name, value].join(&b'=')).unwrap())
        .collect()
}

#[test]
fn the_credential_is_the_last_field() {
    let fields = ":method=POST :scheme=https :authority=api.test :path=/v1?a=b content-length=4 earnest-binding=order";
    assert_eq!(decoded(&request()).join(" "), format!("{fields} authorization=Bearer kkk"));
    assert_eq!(
        decoded(&Request { host: "::1".into(), port: 8443, ..request() })[2],
        ":authority=[::1]:8443"
    );
}

#[test]
fn lengths_of_one_two_and_three_bytes_decode() {
    for length in (110..=270).chain([7000]) {
        let mut request = Request { headers: vec![("x".into(), "v".repeat(length))], ..request() };
        request.credential.as_mut().unwrap().length = length;
        let fields = decoded(&request);
        assert_eq!(fields[4], format!("x={}", "v".repeat(length)));
        assert_eq!(fields[7], format!("authorization=Bearer {}", "k".repeat(length)));
    }
}

#[test]
fn what_cannot_be_sent_is_refused() {
    let header = |name: &str, value: &str| Request {
        headers: vec![(name.into(), value.into())],
        ..request()
    };
    let hidden = |length| Request {
        credential: request().credential.map(|shape| CredentialShape { length, ..shape }),
        ..request()
    };
    for (request, reason) in [
        (Request { host: "API.test".into(), ..request() }, "the host must"),
        (Request { host: "api.test.".into(), ..request() }, "the host must"),
        (Request { path: "v1".into(), ..request() }, "the path must"),
        (Request { path: "/a b".into(), ..request() }, "the path must"),
        (Request { body: vec![0; MAX_REQUEST_BODY + 1].into(), ..request() }, "the body is longer"),
        (Request { binding: "a\nb".into(), ..request() }, "a header's value"),
        (header(":path", "/"), "a header's name"),
        (header("Host", "other.test"), "a header is one that a leg reserves"),
        (header("authorization", "mine"), "a header has the credential's name"),
        (header("x", "a\r\nb: c"), "a header's value"),
        (header("x", "a "), "a header's value"),
        (header("x", &"v".repeat(16_000)), "the headers are longer"),
        (hidden(0), "the credential is empty"),
        (hidden(usize::MAX), "the headers are longer"),
    ] {
        let error = request.check().unwrap_err();
        assert!(
            matches!(error, Error::Request(Unsendable(found)) if found.starts_with(reason)),
            "{error}"
        );
    }
}

#[test]
fn a_credential_is_printable_and_never_printed() {
    for bad in ["", " key", "key\n", "k\r\nx: y", "k\0", "clé"] {
        assert!(
            matches!(Credential::new(bad.into()), Err(Error::Request(Unsendable(_)))),
            "{bad:?}"
        );
    }
    assert_eq!(format!("{:?}", Credential::new("sk-secret".into()).unwrap()), "Credential(..)");
}
