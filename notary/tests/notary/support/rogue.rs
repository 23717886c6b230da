//! A prover that sends whatever a test tells it to. It follows `docs/leg.md`, and shares no request
//! encoding with the real prover.

use std::sync::{Arc, Mutex};

use aws_lc_rs::digest;
use bytes::{Bytes, BytesMut};
use earnest_leg::{
    Leg, Opening, Request, SignedSeal,
    link::{self, Link, Message},
    record::{APPLICATION_DATA, Cipher, HANDSHAKE, KEY_UPDATE, Records, Secret, Suite},
};
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, KeyLog, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::{KEY, Rig, TOKEN, script::*};

pub struct Rogue {
    link: Link<TlsStream<TcpStream>>,
    client: BytesMut,
    sent: usize,
    server: Vec<u8>,
    seal: Option<SignedSeal>,
    /// The secret of the current epoch.
    pub secret: Secret,
    cipher: Cipher,
    pub opening: Opening,
}

/// TLS 1.3 with HTTP/2, and any certificate.
pub fn client_config() -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(default_provider().into());
    let builder = builder.with_protocol_versions(&[&rustls::version::TLS13]).unwrap().dangerous();
    let mut config =
        builder.with_custom_certificate_verifier(Arc::new(Gullible)).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    config
}

/// A link on which the notary has been asked to dial.
pub async fn dial(rig: &Rig, host: &str) -> Link<TlsStream<TcpStream>> {
    let notary = &rig.notary.link;
    let mut link =
        Link::new(link::connect(&notary.address, notary.key, link::PROTOCOL).await.unwrap());
    link.queue(&Message::Hello(TOKEN.into()));
    link.queue(&Message::Dial { host: host.into(), port: rig.port });
    link.flush().await.unwrap();
    link
}

impl Rogue {
    pub async fn connect(rig: &Rig) -> Self {
        Self::connect_with(rig, "localhost", client_config()).await
    }

    /// Has the notary dial `localhost`, shakes hands as `name`, and writes the preface.
    pub async fn connect_with(rig: &Rig, name: &str, mut config: ClientConfig) -> Self {
        let mut link = dial(rig, "localhost").await;
        link.queue(&Message::StartSealing);
        let log = Arc::new(Log::default());
        config.key_log = log.clone();
        let mut tls =
            ClientConnection::new(config.into(), name.to_owned().try_into().unwrap()).unwrap();
        let (mut client, mut server) = (Vec::new(), Vec::new());
        loop {
            let start = client.len();
            while tls.write_tls(&mut client).unwrap() > 0 {}
            link.queue(&Message::Data(Bytes::copy_from_slice(&client[start..])));
            link.flush().await.unwrap();
            if !tls.is_handshaking() {
                break;
            }
            let Message::Sealed(_, records) = link.receive().await.unwrap() else {
                panic!("no handshake")
            };
            server.extend(&records);
            for record in Records::from(records) {
                tls.read_tls(&mut &record[..]).unwrap();
                tls.process_new_packets().unwrap();
            }
        }

        let suite = Suite::from_id(tls.negotiated_cipher_suite().unwrap().suite().into()).unwrap();
        let logged = |label: &str| {
            log.0.lock().unwrap().iter().find(|entry| entry.0 == label).unwrap().1.clone()
        };
        let secret = Secret::new(suite, &logged("CLIENT_TRAFFIC_SECRET_0")).unwrap();
        let (key, iv) = secret.key_and_iv();
        let opening = Opening {
            client_handshake: logged("CLIENT_HANDSHAKE_TRAFFIC_SECRET"),
            server_handshake: logged("SERVER_HANDSHAKE_TRAFFIC_SECRET"),
            head_key: key.to_vec(),
            head_iv: iv.to_vec(),
            body_secret: secret.next().next().expose().into(),
            response_secret: logged("SERVER_TRAFFIC_SECRET_0"),
        };
        let (sent, cipher) = (client.len(), secret.cipher());
        let mut rogue = Self {
            link,
            client: client[..].into(),
            sent,
            server,
            seal: None,
            secret,
            cipher,
            opening,
        };
        let settings = frame(SETTINGS, 0, 0, &[0, 2, 0, 0, 0, 0, 0, 4, 0x40, 0, 0, 0]);
        let window = frame(WINDOW_UPDATE, 0, 0, &((1_u32 << 30) - 65_535).to_be_bytes());
        rogue.record(&[&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &settings, &window].concat());
        rogue
    }

    pub fn record(&mut self, content: &[u8]) -> &mut Self {
        self.padded(APPLICATION_DATA, content, 0)
    }

    pub fn padded(&mut self, kind: u8, content: &[u8], zeros: usize) -> &mut Self {
        let mut inner = [content, &[kind], &vec![0; zeros]].concat();
        let last = inner.pop().unwrap();
        self.cipher.encrypt(last, &[&inner], &mut self.client);
        self
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.client.extend(bytes);
        self
    }

    pub fn key_update(&mut self) -> &mut Self {
        self.padded_key_update(0)
    }

    pub fn padded_key_update(&mut self, zeros: usize) -> &mut Self {
        self.padded(HANDSHAKE, &KEY_UPDATE, zeros);
        self.secret = self.secret.next();
        self.cipher = self.secret.cipher();
        self
    }

    /// The rest of the first epoch.
    pub fn head(&mut self, request: &Request) -> &mut Self {
        let (authority, length) =
            (format!("{}:{}", request.host, request.port), request.body.len().to_string());
        let hidden = request.credential.as_ref().unwrap().length;
        let value = format!("Bearer {}", "?".repeat(hidden));
        let mut fields = vec![
            (":method", request.method.as_str()),
            (":scheme", "https"),
            (":authority", &authority),
            (":path", &request.path),
        ];
        fields.extend(request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        fields.extend([
            ("content-length", &*length),
            ("earnest-binding", &request.binding),
            ("authorization", &value),
        ]);
        let headers = frame(HEADERS, END_HEADERS, 1, &[vec![0x20], block(&fields)].concat());
        self.record(&[&frame(SETTINGS, ACK, 0, &[]), &headers[..headers.len() - hidden]].concat())
            .key_update()
    }

    /// The first two epochs, as an honest prover sends them.
    pub fn head_and_credential(&mut self, request: &Request) -> &mut Self {
        self.head(request).record(KEY.as_bytes()).key_update()
    }

    /// The PING frame that a verifier expects, given the opening as it stands.
    pub fn ping_frame(&self, request: &Request) -> Vec<u8> {
        let hash = digest::digest(
            &digest::SHA256,
            &[&self.opening.body_secret[..], &request.body].concat(),
        );
        frame(PING, 0, 0, &hash.as_ref()[..8])
    }

    /// The last epoch, as an honest prover sends it.
    pub fn ping_and_body(&mut self, request: &Request) -> &mut Self {
        let ping = self.ping_frame(request);
        self.record(&ping).record(&last_data(&request.body))
    }

    pub fn honest(&mut self, request: &Request) -> &mut Self {
        self.head_and_credential(request).ping_and_body(request)
    }

    /// Sends what is written, and reads until the server closes or `enough` accepts what it has
    /// said.
    pub async fn leg_when(&mut self, enough: impl Fn(&[u8]) -> bool) -> Leg {
        self.link.queue(&Message::Data(Bytes::copy_from_slice(&self.client[self.sent..])));
        self.sent = self.client.len();
        self.link.flush().await.unwrap();
        while !enough(&self.heard()) {
            let Message::Sealed(seal, records) = self.link.receive().await.unwrap() else { break };
            self.server.extend(records);
            self.seal = Some(*seal);
        }
        let seal = self.seal.clone().unwrap();
        let client = Bytes::copy_from_slice(&self.client[..seal.seal.client.length as usize]);
        Leg { opening: self.opening.clone(), client, server: self.server.clone().into(), seal }
    }

    /// The leg, once the server has said `text`. It fails the test if the server never does.
    pub async fn leg_after(&mut self, text: &str) -> Leg {
        let leg = self.leg_when(|heard| super::contains(heard, text)).await;
        assert!(super::contains(&self.heard(), text), "the server never said {text:?}");
        leg
    }

    /// The application data that the server has sent.
    pub fn heard(&self) -> Vec<u8> {
        let secret = Secret::new(self.secret.suite(), &self.opening.response_secret).unwrap();
        let mut cipher = secret.cipher();
        let plaintexts = Records::from(Bytes::from(self.server.clone()))
            .filter_map(|record| cipher.decrypt(&record));
        plaintexts
            .filter(|plaintext| plaintext.kind == APPLICATION_DATA)
            .flat_map(|data| data.content)
            .collect()
    }
}

#[derive(Debug, Default)]
struct Log(Mutex<Vec<(String, Vec<u8>)>>);

impl KeyLog for Log {
    fn log(&self, label: &str, _: &[u8], secret: &[u8]) {
        self.0.lock().unwrap().push((label.into(), secret.into()));
    }
}

#[derive(Debug)]
struct Gullible;

type Checked = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Gullible {
    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Checked {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Checked {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_server_cert(
        &self,
        _leaf: &CertificateDer,
        _chain: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
