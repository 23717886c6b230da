//! Running a calibration against an endpoint.

use earnest_evidence::{
    calibrate::{Calibration, MeasuredAt, NextBatch, NoGap, Profile, Progress},
    item::Item,
};
use earnest_service::unix_time;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::{Endpoint, Error};

/// Asks `parallel` questions at a time until `calibration` ends, and reports before each batch.
pub async fn calibrate(
    calibration: &mut Calibration,
    endpoint: &Endpoint,
    parallel: usize,
    mut on_progress: impl FnMut(Progress),
) -> Result<Result<Profile, NoGap>, Error> {
    let passes =
        async |item: Item| endpoint.ask(&item.call).await.map(|(_, reply)| item.passes(&reply));
    loop {
        match calibration.next_batch() {
            NextBatch::Ask(items) => {
                on_progress(calibration.progress());
                let asked = stream::iter(items).map(passes).buffered(parallel);
                calibration.record(&asked.try_collect::<Vec<_>>().await?)?;
            }
            NextBatch::NoGap(why) => return Ok(Err(why)),
            NextBatch::Done(profile) => {
                let at = MeasuredAt { place: endpoint.base().into(), time: unix_time() };
                return Ok(Ok(Profile { measured_at: Some(at), ..profile }));
            }
        }
    }
}
