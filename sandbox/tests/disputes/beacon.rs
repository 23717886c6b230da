use earnest_evidence::beacon::Pulse;
use earnest_sandbox::beacon::Beacon;
use serde_json::Value;
use tokio::net::TcpListener;

#[tokio::test]
async fn the_beacon_serves_rounds_that_are_due_and_no_others() {
    let dir = tempfile::tempdir().unwrap();
    let beacon = Beacon::open(dir.path()).unwrap();
    let chain = beacon.chain().clone();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/{:x}", listener.local_addr().unwrap(), chain.hash);
    tokio::spawn(beacon.serve(listener));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async |path: &str| client.get(format!("{url}/{path}")).send().await.unwrap();

    let info: Value = get("info").await.json().await.unwrap();
    assert_eq!(info["hash"], format!("{:x}", chain.hash));
    assert_eq!(info["schemeID"], "bls-unchained-g1-rfc9380");

    let first: Pulse = get("public/1").await.json().await.unwrap();
    chain.verify(1, &first).unwrap();
    let latest: Pulse = get("public/latest").await.json().await.unwrap();
    chain.verify(latest.round, &latest).unwrap();
    assert_eq!(get(&format!("public/{}", latest.round + 3600)).await.status(), 404);
}

#[test]
fn a_folder_keeps_its_beacon() {
    let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let chain = |dir: &tempfile::TempDir| Beacon::open(dir.path()).unwrap().chain().clone();
    assert_eq!(chain(&ours), chain(&ours));
    assert_ne!(chain(&ours).hash, chain(&theirs).hash);
}
