//! Readiness and metrics.

use std::sync::atomic::Ordering;

use earnest_service::{METRICS_PATH, READY_PATH};

use crate::support::{read, start};

#[tokio::test]
async fn readiness_names_the_check_that_fails_and_not_its_cause() {
    let (sound, broken) = (start(|_| ()), start(|_| ()));
    broken.broken.store(true, Ordering::Relaxed);
    assert_eq!(
        read(sound.address, READY_PATH).await,
        (200, r#"{"ready":true,"checks":{"books":true,"running":true}}"#.into())
    );
    assert_eq!(
        read(broken.address, READY_PATH).await,
        (503, r#"{"ready":false,"checks":{"books":false,"running":true}}"#.into())
    );
}

#[tokio::test]
async fn metrics_are_only_on_the_monitors_address_and_hold_no_callers_text() {
    let server = start(|_| ());
    assert_eq!(read(server.address, METRICS_PATH).await.0, 404);
    assert_eq!(read(server.address, "/echo?private").await.0, 405);
    let (_, metrics) = read(server.monitor, METRICS_PATH).await;
    for line in [
        r#"earnest_requests_total{kind="call",status="405"} 1"#,
        "# TYPE earnest_spent_dollars_total counter",
        "earnest_spent_dollars_total 1.25",
    ] {
        assert!(metrics.lines().any(|given| given == line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("private") && !metrics.contains("echo"), "{metrics}");
}
