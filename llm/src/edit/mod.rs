//! Requests made from other requests, with the rest left as the agent's SDK wrote it.

mod body;
mod dress;
mod no_effort;
mod template;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use serde_with::serde_as;

pub use self::template::{Stencil, Template};
use crate::{Call, InvalidRequest, NotSelfContained, json};

impl Call {
    /// The request as a buyer sends it, which has each Chat stream report usage.
    pub fn reporting_usage(&self) -> Result<Self, NotSelfContained> {
        let (_, ask) = self.ask()?;
        let body =
            if ask.reports_usage { self.body.clone() } else { with_stream_usage(&self.body)? };
        Ok(Self { body, ..self.clone() })
    }

    /// The same request, for another model.
    pub fn for_model(&self, model: &str) -> Result<Self, InvalidRequest> {
        let mut body: Map<String, Value> = json::read(&self.body)?;
        body.insert("model".into(), model.into());
        Ok(Self { body: Value::from(body).to_string().into(), ..self.clone() })
    }
}

/// A Chat body that asks for usage on its stream. Every other value keeps its bytes and its place.
pub fn with_stream_usage(body: &[u8]) -> Result<Bytes, InvalidRequest> {
    #[serde_as]
    #[derive(Serialize, Deserialize)]
    struct Fields<'a>(
        #[serde(borrow)]
        #[serde_as(as = "serde_with::Map<_, _>")]
        Vec<(String, &'a RawValue)>,
    );

    let edit = || {
        let Fields(mut fields) = serde_json::from_slice(body)?;
        let given = fields.extract_if(.., |(name, _)| name == "stream_options").last();
        let given =
            given.map(|(_, options)| serde_json::from_str::<Option<Map<_, _>>>(options.get()));
        let mut options = given.transpose()?.flatten().unwrap_or_default();
        options.insert("include_usage".into(), true.into());
        let options = serde_json::value::to_raw_value(&options)?;
        fields.push(("stream_options".into(), &options));
        serde_json::to_vec(&Fields(fields))
    };
    edit().map(Bytes::from).map_err(|error| InvalidRequest::Json(error.to_string()))
}
