//! Edits a request's body and leaves the rest of it as the agent's SDK wrote it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, value::RawValue};

use crate::{Api, Call, NotSelfContained, json};

/// The fields that hold an output `format` beside other settings, such as the effort.
pub(super) const FORMAT_HOLDERS: [&str; 2] = ["output_config", "text"];

/// A request whose body is held as its fields' text, in order.
#[derive(Clone)]
pub(super) struct Body {
    pub(super) api: Api,
    /// The request without its body.
    head: Call,
    fields: Vec<(String, String)>,
    /// Python's `json.dumps` puts a space after each comma and colon. Most SDKs put none.
    space: &'static str,
}

impl Body {
    pub(super) fn read(call: &Call) -> Result<Self, NotSelfContained> {
        let (api, _) = call.ask()?;
        let ordered: Map<String, Value> = json::read(&call.body)?;
        let raw: BTreeMap<String, &RawValue> = json::read(&call.body)?;
        let fields =
            ordered.keys().map(|name| (name.clone(), raw[name].get().to_owned())).collect();
        let after_colon = call.body.iter().skip_while(|&&byte| byte != b':').nth(1);
        let space = if after_colon == Some(&b' ') { " " } else { "" };
        let head = Call { body: Default::default(), ..call.clone() };
        Ok(Self { api, head, fields, space })
    }

    pub(super) fn conversation(&self) -> &'static str {
        self.api.conversation_field()
    }

    pub(super) fn limits(&self) -> &'static [&'static str] {
        self.api.limit_fields()
    }

    pub(super) fn field_names(&self) -> Vec<String> {
        self.fields.iter().map(|(name, _)| name.clone()).collect()
    }

    /// A field's value, or null.
    pub(super) fn get(&self, name: &str) -> Value {
        self.text_of(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// A list's elements, each as its text and its value.
    pub(super) fn elements(&self, name: &str) -> Vec<(String, Value)> {
        let texts = self.text_of(name).and_then(|text| serde_json::from_str(text).ok());
        let texts: Vec<&RawValue> = texts.unwrap_or_default();
        let Value::Array(values) = self.get(name) else { return Vec::new() };
        texts.into_iter().map(|text| text.get().to_owned()).zip(values).collect()
    }

    pub(super) fn set(&mut self, name: &str, value: &Value) {
        self.set_text(name, self.write(value));
    }

    pub(super) fn set_elements(&mut self, name: &str, texts: impl IntoIterator<Item = String>) {
        self.set_text(name, format!("[{}]", self.join(texts)));
    }

    pub(super) fn set_text(&mut self, name: &str, text: String) {
        match self.fields.iter_mut().find(|(field, _)| field == name) {
            Some((_, old)) => *old = text,
            None => self.fields.push((name.to_owned(), text)),
        }
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.fields.retain(|(name, _)| keep(name));
    }

    pub(super) fn remove(&mut self, names: &[&str]) {
        self.retain(|name| !names.contains(&name));
    }

    /// Puts the fields in this order, and any others last.
    pub(super) fn order_as(&mut self, names: &[String]) {
        let place = |name: &str| names.iter().position(|listed| listed == name);
        self.fields.sort_by_key(|(name, _)| place(name).unwrap_or(usize::MAX));
    }

    /// Removes `key` from the object in the field `name`, and the field if that empties it.
    pub(super) fn remove_inside(&mut self, name: &str, key: &str) {
        let Value::Object(mut object) = self.get(name) else { return };
        match object.shift_remove(key) {
            Some(_) if object.is_empty() => self.remove(&[name]),
            Some(_) => self.set(name, &object.into()),
            None => {}
        }
    }

    /// `value` as JSON, spaced like the body.
    pub(super) fn write(&self, value: &Value) -> String {
        match value {
            Value::Array(all) => format!("[{}]", self.join(all.iter().map(|it| self.write(it)))),
            Value::Object(all) => self.object(all.iter().map(|(key, it)| (key, self.write(it)))),
            scalar => scalar.to_string(),
        }
    }

    pub(super) fn text(&self) -> String {
        self.object(self.fields.iter().map(|(name, text)| (name, text.clone())))
    }

    /// The request, with `text` for its body.
    pub(super) fn call(&self, text: String) -> Call {
        Call { body: text.into(), ..self.head.clone() }
    }

    pub(super) fn text_of(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(field, _)| field == name).map(|(_, text)| text.as_str())
    }

    fn object<'a>(&self, fields: impl Iterator<Item = (&'a String, String)>) -> String {
        let field =
            |(key, text): (&String, _)| format!("{}:{}{text}", Value::from(&**key), self.space);
        format!("{{{}}}", self.join(fields.map(field)))
    }

    fn join(&self, texts: impl IntoIterator<Item = String>) -> String {
        texts.into_iter().collect::<Vec<_>>().join(&format!(",{}", self.space))
    }
}
