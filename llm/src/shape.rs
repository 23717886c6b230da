//! Allow-lists: what is known to be safe in a request, at every depth.
//!
//! Each API describes its request as a [`Shape`]. Whatever a body has beyond that is a *feature*,
//! which the seller's manifest must allow or price by name. A top-level field and a type of tool or
//! content go by their own names. Any other field is `owner.field`, after the type or field that holds it.

use serde_json::{Map, Value};

use crate::{Ask, CacheLife, InvalidRequest};

/// How many unknown names are told apart, and how much of each.
const MAX_FEATURES: usize = 32;
const MAX_NAME_CHARS: usize = 64;

/// What a value may be. Wherever one may stand, so may null, or a list of them.
pub(crate) enum Shape {
    /// Text, a number or a flag.
    Plain,
    /// The caller's own data, such as a schema, in which no provider looks for a tool or an id.
    Own,
    /// An object with only these fields.
    Object(&'static [(&'static str, &'static Shape)]),
    /// One of several kinds, by its `type`, which is `untyped` if it has none.
    Kinds { untyped: &'static str, kinds: &'static [(&'static str, &'static Shape)] },
    /// Text, or else this.
    TextOr(&'static Shape),
    /// Whichever shape the value's other fields call for.
    Depends(fn(&Value) -> &'static Shape),
    /// One of these words.
    OneOf(&'static [&'static str]),
    /// The id of something stored in the seller's account.
    Stored,
    /// A URL. With a scheme such as `gs` or `file`, the upstream opens it with the seller's rights.
    Link,
    /// Something whose size in tokens has nothing to do with its size in bytes.
    Media(&'static Shape),
    /// A feature that is known, and that the provider bills apart from tokens.
    Billed(&'static Shape),
    /// A tool that the provider runs.
    Hosted(&'static Shape),
    /// A request to summarise the conversation first, which is a billed pass of its own.
    Compaction(&'static Shape),
    /// A way of serving the call that changes its rates, unless it is one of these words.
    Mode(&'static [&'static str]),
    /// How long what is written to the cache is to live.
    CacheLife,
}

/// An [`Object`](Shape::Object). A field with no shape after its name is plain.
macro_rules! object {
    ($($field:ident $(: $shape:expr)?),* $(,)?) => {
        Shape::Object(&[$((stringify!($field), &$crate::shape::or_plain!($($shape)?))),*])
    };
}

macro_rules! or_plain {
    () => {
        Shape::Plain
    };
    ($shape:expr) => {
        $shape
    };
}

/// Some [`Kinds`](Shape::Kinds), after the name of the one that needs no `type`.
macro_rules! kinds {
    ($untyped:literal; $($($kind:ident)|+ => $shape:expr),* $(,)?) => {
        Shape::Kinds { untyped: $untyped, kinds: &[$($((stringify!($kind), &$shape)),+),*] }
    };
}

pub(crate) use {kinds, object, or_plain};

/// Where in a body a value stands.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    /// The type or field that holds it. Empty at the top level, and for a value that goes by its type.
    owner: &'a str,
    name: &'a str,
    is_kind: bool,
}

impl Ask {
    /// Notes all that `body` asks for beyond plain tokens.
    pub(crate) fn survey(&mut self, body: &Value, shape: &Shape) -> Result<(), InvalidRequest> {
        self.visit(body, shape, Place::default())
    }

    fn visit(&mut self, value: &Value, shape: &Shape, place: Place) -> Result<(), InvalidRequest> {
        let word = value.as_str();
        match (value, shape) {
            (Value::Null, _) | (_, Shape::Own) | (Value::String(_), Shape::TextOr(_)) => {}
            (Value::Bool(false), Shape::Billed(_)) => {}
            (Value::Array(all), _) => {
                return all.iter().try_for_each(|it| self.visit(it, shape, place));
            }

            (Value::Object(_), Shape::Plain) => self.note_feature(place),
            (Value::Object(fields), Shape::Object(known)) => {
                return self.visit_fields(fields, known, place);
            }
            (_, Shape::Plain | Shape::Object(_)) => {}
            (_, &Shape::Kinds { untyped, kinds }) => {
                let named = match &value["type"] {
                    Value::Null => word.or(Some(untyped)),
                    kind => kind.as_str(),
                };
                let kind = named.map(undated).filter(|kind| !kind.is_empty());
                let place = kind.map_or(place, |name| Place { owner: "", name, is_kind: true });
                match kinds.iter().find(|(name, _)| Some(*name) == kind) {
                    Some((_, shape)) => return self.visit(value, shape, place),
                    None => self.note_feature(place),
                }
            }
            (_, Shape::TextOr(shape)) => return self.visit(value, shape, place),
            (_, Shape::Depends(pick)) => return self.visit(value, pick(value), place),
            (_, Shape::OneOf(words) | Shape::Mode(words))
                if word.is_some_and(|it| words.contains(&it)) => {}
            (Value::String(mode), Shape::Mode(_)) => {
                drop(self.modes.insert(place.name.into(), shortened(mode)))
            }
            (_, Shape::CacheLife) => match word {
                Some("5m" | "30m") => {}
                Some("1h") => drop(self.cache_lives.insert(CacheLife::OneHour)),
                Some("12h") => drop(self.cache_lives.insert(CacheLife::TwelveHours)),
                _ => self.note_feature(place),
            },
            (_, Shape::OneOf(_) | Shape::Mode(_)) => self.note_feature(place),
            (Value::String(url), Shape::Link) if is_public(url) => {}
            (_, Shape::Stored | Shape::Link) => self.note_stored(value),

            (
                _,
                Shape::Media(inner)
                | Shape::Billed(inner)
                | Shape::Hosted(inner)
                | Shape::Compaction(inner),
            ) => {
                match shape {
                    Shape::Billed(_) => self.note_feature(place),
                    Shape::Hosted(_) => self.note_hosted(place.name, value["max_uses"].as_u64()),
                    Shape::Compaction(_) => self.compacts = true,
                    _ => {}
                }
                self.expands = true;
                return self.visit(value, inner, place);
            }
        }
        Ok(())
    }

    fn visit_fields(
        &mut self,
        fields: &Map<String, Value>,
        known: &[(&str, &Shape)],
        holder: Place,
    ) -> Result<(), InvalidRequest> {
        for (name, value) in fields.iter().filter(|(name, _)| !(holder.is_kind && *name == "type"))
        {
            let place = Place { owner: holder.name, name, is_kind: false };
            if let Some((_, shape)) = known.iter().find(|(field, _)| field == name) {
                self.visit(value, shape, place)?;
                continue;
            }
            // Servers written in Go match names whatever their case, so no manifest may allow this one.
            let (upper, mut fields) =
                (name.to_lowercase().to_uppercase(), known.iter().map(|(field, _)| *field));
            if (name != "type" && upper == "TYPE")
                || fields.any(|field| field.eq_ignore_ascii_case(&upper))
            {
                return Err(InvalidRequest::Spelling(name.clone()));
            }
            if !value.is_null() {
                self.note_feature(place);
            }
        }
        Ok(())
    }

    fn note_feature(&mut self, Place { owner, name, .. }: Place) {
        let name =
            if owner.is_empty() { shortened(name) } else { shortened(&format!("{owner}.{name}")) };
        let has_room = self.features.len() < MAX_FEATURES || self.features.contains(&name);
        self.features.insert(if has_room { name } else { "…".into() });
        self.expands = true;
    }

    /// A tool that is given twice can be used as often as both allow.
    fn note_hosted(&mut self, tool: &str, most: Option<u64>) {
        let known = self.hosted_tools.entry(tool.into()).or_insert(Some(0));
        *known = known.zip(most).map(|(known, most)| known.saturating_add(most));
    }

    pub(crate) fn note_stored(&mut self, id: &Value) {
        if !id.is_null() {
            self.stored.insert(id.as_str().map_or_else(|| id.to_string(), str::to_owned));
            self.expands = true;
        }
    }
}

/// Whether it is on the web, or is the data itself, with or without a scheme.
fn is_public(url: &str) -> bool {
    let is_open =
        |scheme: &str| ["data", "http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    url.split_once(':').is_none_or(|(scheme, _)| is_open(scheme))
}

/// A type without the date of its version, as in `bash_20250124` and `web_search_2025_08_26`.
fn undated(kind: &str) -> &str {
    let bare = kind.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    // A name can end in digits of its own, as `bm25` does.
    let dated = [9, 11]
        .into_iter()
        .filter_map(|length| kind.split_at_checked(kind.len().checked_sub(length)?));
    let mut dated =
        dated.filter(|(name, date)| name.len() >= bare.len() && date.starts_with("_20"));
    dated.next_back().map_or(kind, |(name, _)| name)
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}
