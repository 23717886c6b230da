//! Frames, and the files and roots of the same evidence.

use bytes::BytesMut;
use earnest_harness::{
    Legs, Nested, Purchase,
    delivery::{
        self, Assembly, Decoder, DeliveryStep, Frame, MAX_DELIVERY_BYTES, Malformed, encode,
    },
    root,
};
use earnest_signed::digest;
use serde_json::json;

use crate::support::{harness, run, sell, some_leg};

/// A purchase with a leg of its own and a nested one. Only its shape matters here.
fn purchase() -> Purchase {
    let manifest = harness("nodes.transform.out.value = '1'");
    let mut purchase = sell(&manifest, run(&json!({})), 1, |_| Legs::default()).unwrap();
    let (order, receipt) = (purchase.order.clone(), purchase.receipt.clone());
    let nested = Nested { manifest: manifest.signed().clone(), order, receipt };
    purchase.legs = Legs::of_purchase("bought", nested, [("call".into(), some_leg())].into());
    purchase.legs.insert("own".into(), some_leg());
    purchase
}

fn read(bytes: &[u8]) -> Result<Purchase, Malformed> {
    let Purchase { call, order, .. } = purchase();
    Purchase::from_delivery(call, order, bytes)
}

#[test]
fn a_purchase_survives_its_delivery_and_its_file() {
    let purchase = purchase();
    let filed: Purchase = serde_json::from_str(&serde_json::to_string(&purchase).unwrap()).unwrap();
    for copy in [read(&purchase.delivery().concat()).unwrap(), filed] {
        assert_eq!((&copy.legs, &copy.receipt), (&purchase.legs, &purchase.receipt));
    }
}

#[test]
fn without_purchases_the_file_and_the_root_are_only_of_the_legs() {
    let legs = Legs::from([("call".into(), some_leg())]);
    assert_eq!(json!(legs), json!({"call": some_leg()}));
    assert_eq!(
        root(&legs),
        digest::of_fields("earnest/root/1", [&b"call"[..], &some_leg().digest()])
    );
}

#[test]
fn frames_do_not_depend_on_how_the_bytes_arrive() {
    let (whole, mut decoder, mut again) =
        (purchase().delivery().concat(), Decoder::default(), BytesMut::new());
    for byte in &whole {
        decoder.extend(&[*byte]);
        again.extend(encode(decoder.next_frame().unwrap()).concat());
    }
    assert_eq!(again, whole);
}

#[test]
fn a_damaged_delivery_is_refused() {
    let whole = purchase().delivery().concat();
    assert_eq!(read(&whole[..whole.len() - 1]).unwrap_err(), Malformed::Cut);
    assert_eq!(read(&[9, 0, 0, 0, 0]).unwrap_err(), Malformed::Frame);
    assert_eq!(read(&[3, 0, 0, 0, 4, 0, 0, 0, 1]).unwrap_err(), Malformed::Frame);
    let huge = [&[2][..], &(MAX_DELIVERY_BYTES as u32).to_be_bytes()].concat();
    assert_eq!(read(&huge).unwrap_err(), Malformed::TooLong);

    let mut padded = BytesMut::new();
    padded.extend(encode([Frame::Receipt(purchase().receipt)]).concat());
    padded[4] = padded[4].checked_add(1).unwrap();
    padded.extend_from_slice(&[0]);
    assert_eq!(read(&padded).unwrap_err(), Malformed::Frame);
}

#[test]
fn steps_out_of_order_are_refused() {
    let steps: Vec<DeliveryStep> = delivery::steps(&purchase().legs).collect();
    let [open, burst, .., nested] = &steps[..] else { panic!("{steps:?}") };
    let assemble = |steps: &[&DeliveryStep]| {
        let mut assembly = Assembly::default();
        steps.iter().try_for_each(|step| assembly.push(step))
    };
    assert_eq!(assemble(&[burst]), Err(Malformed::Sequence("bought/call".into())));
    assert_eq!(assemble(&[open, open]), Err(Malformed::Sequence("bought/call".into())));
    assert_eq!(assemble(&[nested, nested]), Err(Malformed::Sequence("bought".into())));
}
