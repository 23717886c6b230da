//! Why a calibration or an audit has no result.

use earnest_evidence::{audit::InvalidAudit, calibrate::CalibrationError, direct::Refusal};
use earnest_llm::{InvalidRequest, NotSelfContained};

use crate::{DrandError, NoReply};

/// Why a calibration or an audit has no result. None of these says anything of the model's effort.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No questions can be made in the sample's shape.
    #[error(transparent)]
    Sample(#[from] NotSelfContained),
    /// The questions do not make a pool.
    #[error(transparent)]
    Pool(#[from] InvalidAudit),
    /// A question cannot be put to the reference's model.
    #[error(transparent)]
    Request(#[from] InvalidRequest),
    /// The calibration cannot be run.
    #[error(transparent)]
    Calibration(#[from] CalibrationError),
    /// The audit's plan cannot be run.
    #[error(transparent)]
    Plan(#[from] Refusal),
    /// The plan's round could not be had.
    #[error("with no beacon there is no audit")]
    Beacon(#[from] DrandError),
    /// An endpoint did not answer.
    #[error(transparent)]
    NoReply(#[from] NoReply),
}
