//! A TCP relay on loopback that a test can cut, and that keeps what passed.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// What a relay does with the bytes that reach it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    /// Passes them both ways.
    #[default]
    Up,
    /// Closes each connection as soon as it has any.
    Down,
    /// Takes requests, and passes none on.
    Deaf,
    /// Passes requests, and drops their answers.
    Mute,
    /// Closes the next connection on which an answer begins, and is then up.
    LosesOneAnswer,
}

/// Dropping it closes its port and its connections.
pub struct Relay {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    link: Link,
    cut: CancellationToken,
    requests: Vec<u8>,
}

impl Relay {
    /// A relay to `target`, an `http://127.0.0.1:PORT` URL.
    pub async fn to(target: &str) -> Self {
        let target: SocketAddr =
            target.trim_start_matches("http://").trim_end_matches('/').parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let cut = shared.lock().unwrap().cut.clone();
                tokio::spawn(cut.run_until_cancelled_owned(pass(client, target, shared.clone())));
            }
        });
        Self { address, state, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Changes what happens from now on, and leaves connections open.
    pub fn set(&self, link: Link) {
        self.state.lock().unwrap().link = link;
    }

    /// Closes every connection, and treats new ones as `link` says.
    pub fn cut(&self, link: Link) {
        let mut state = self.state.lock().unwrap();
        state.link = link;
        std::mem::take(&mut state.cut).cancel();
    }

    /// All that clients have sent, as text.
    pub fn requests(&self) -> String {
        String::from_utf8_lossy(&self.state.lock().unwrap().requests).into()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut(Link::Down);
    }
}

/// Returns when either side closes, which closes the other.
async fn pass(mut client: TcpStream, target: SocketAddr, state: Arc<Mutex<State>>) -> Option<()> {
    let mut server = TcpStream::connect(target).await.ok()?;
    client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
    let (mut request, mut answer) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    loop {
        let (read, is_request) = tokio::select! {
            read = client.read(&mut request) => (read, true),
            read = server.read(&mut answer) => (read, false),
        };
        let length = read.ok().filter(|&length| length > 0)?;
        let (bytes, to) = if is_request {
            (&request[..length], &mut server)
        } else {
            (&answer[..length], &mut client)
        };
        if state.lock().unwrap().passes(bytes, is_request)? {
            to.write_all(bytes).await.ok()?;
        }
    }
}

impl State {
    /// `None` closes the connection.
    fn passes(&mut self, bytes: &[u8], is_request: bool) -> Option<bool> {
        if is_request {
            self.requests.extend(bytes);
        }
        match (self.link, is_request) {
            (Link::Down, _) => None,
            (Link::LosesOneAnswer, false) => {
                self.link = Link::Up;
                None
            }
            (Link::Deaf, true) | (Link::Mute, false) => Some(false),
            _ => Some(true),
        }
    }
}
