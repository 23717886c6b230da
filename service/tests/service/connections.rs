//! Each way that a connection can end.

use std::{net::SocketAddr, num::NonZeroU32};

use earnest_service::{HEALTH_PATH, READY_PATH};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{fetch, read, start};

/// Sends `request`, and reads until the server closes.
async fn until_closed(address: SocketAddr, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), String::new());
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn a_silent_or_unfinished_first_request_and_a_stalled_body_are_dropped() {
    let server = start(|server| {
        server.limits.request_seconds = NonZeroU32::MIN;
        server.limits.idle_seconds = 86_400.try_into().unwrap();
    });
    let (silent, unfinished, stalled) = tokio::join!(
        until_closed(server.address, ""),
        until_closed(server.address, "GET /echo HTTP/1.1\r\nhost:"),
        until_closed(server.address, "POST /echo HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf"),
    );
    assert_eq!((&*silent, &*unfinished), ("", ""));
    assert!(stalled.ends_with("the body is arriving too slowly"), "{stalled}");
}

#[tokio::test]
async fn an_idle_connection_is_closed_and_a_quiet_stream_is_not() {
    let server = start(|server| {
        (server.limits.request_seconds, server.limits.idle_seconds) =
            (NonZeroU32::MIN, NonZeroU32::MIN);
    });
    let stream = fetch(server.address, "/stream").await;
    for _ in 0..2 {
        let idle = until_closed(server.address, "GET /earnest/health HTTP/1.1\r\n\r\n").await;
        assert!(idle.ends_with("\r\n\r\nok"), "{idle}");
    }
    server.go_on.cancel();
    assert_eq!(stream.text().await.unwrap(), "firstsecond");
}

#[tokio::test]
async fn a_connection_past_its_addresss_share_is_closed_and_counted() {
    let server = start(|server| server.limits.connections_per_address = NonZeroU32::MIN);
    let _holder = fetch(server.address, "/stream").await;
    assert_eq!(until_closed(server.address, "").await, "");
    let (_, metrics) = read(server.monitor, "/metrics").await;
    assert!(metrics.contains("\nearnest_connections 1\n"), "{metrics}");
    assert!(metrics.contains("\nearnest_connections_refused_total 1\n"), "{metrics}");
}

#[tokio::test]
async fn shutdown_takes_no_more_and_finishes_a_stream_in_flight() {
    let server = start(|_| ());
    let mut unused = TcpStream::connect(server.address).await.unwrap();
    let stream = fetch(server.address, "/stream").await;
    server.shutdown.cancel();
    assert_eq!(unused.read(&mut [0]).await.unwrap(), 0);
    assert!(TcpStream::connect(server.address).await.is_err());
    assert_eq!(read(server.monitor, HEALTH_PATH).await.0, 200);
    assert_eq!(read(server.monitor, READY_PATH).await.0, 503);

    assert!(!server.serving.is_finished());
    server.go_on.cancel();
    assert_eq!(stream.text().await.unwrap(), "firstsecond");
    server.serving.await.unwrap();
}
