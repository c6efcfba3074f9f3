//! Answers the API server's `ConversionReview`.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{ConversionError, MAX_DEPTH, Mappings, describe};
use crate::documents::parsed_size;

/// The most memory for one object of a review. No JSON within etcd's default limit of 1.5 MiB takes more.
const MAX_PARSED_BYTES: usize = 208 << 20;

/// The request is not a `ConversionReview`, so there is no review to answer with. Reply with HTTP 400.
#[derive(Debug, thiserror::Error)]
#[error("the request is not a ConversionReview: {0}")]
pub struct NotAReview(String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: String,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    /// Parsed one at a time, so that a long list never exists as values all at once.
    #[serde(borrow)]
    objects: Option<Objects<'a>>,
}

/// The list, up to its first entry that is too short to have an `apiVersion` and a `kind`. Conversion fails there, and
/// keeping millions of such entries would take many times the review's size.
struct Objects<'a>(Vec<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Objects<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Objects<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        const SHORTEST: usize = r#"{"apiVersion":"","kind":""}"#.len();
        while let Some(raw) = list.next_element()? {
            if self.0.last().is_none_or(|last| last.get().len() >= SHORTEST) {
                self.0.push(raw);
            }
        }
        Ok(self)
    }
}

impl Mappings {
    /// Answers the JSON body of a `ConversionReview` with the JSON body of the response, for HTTP 200. An object that
    /// cannot be converted is reported inside the response, by name and path, as the protocol asks.
    pub fn review(&self, body: &[u8]) -> Result<Vec<u8>, NotAReview> {
        self.review_noting(body, |_| {})
    }

    pub(crate) fn review_noting(
        &self,
        body: &[u8],
        note: impl FnOnce(&ConversionError),
    ) -> Result<Vec<u8>, NotAReview> {
        let Review { api_version, request } =
            serde_json::from_slice(body).map_err(|error| NotAReview(error.to_string()))?;
        let (api_version, uid) = (Value::from(api_version), Value::from(request.uid));
        let head = format!(r#"{{"apiVersion":{api_version},"kind":"ConversionReview","response":{{"uid":{uid},"#);
        let mut out = Vec::with_capacity(body.len() + body.len() / 4);
        out.extend(head.as_bytes());
        out.extend(br#""result":{"status":"Success"},"convertedObjects":["#);
        for (index, raw) in request.objects.into_iter().flat_map(|objects| objects.0).enumerate() {
            match read_object(raw).and_then(|object| self.convert(object, &request.desired)) {
                Ok(object) => {
                    out.extend((index > 0).then_some(b','));
                    serde_json::to_writer(&mut out, &object).map_err(|error| NotAReview(error.to_string()))?;
                }
                Err(error) => {
                    note(&error);
                    let result = json!({"status": "Failure", "message": error.to_string()});
                    return Ok(format!(r#"{head}"result":{result}}}}}"#).into_bytes());
                }
            }
        }
        out.extend(b"]}}");
        Ok(out)
    }
}

/// Parses one object of a review, unless it is too deep or would take too much memory.
pub(crate) fn read_object(raw: &RawValue) -> Result<Value, ConversionError> {
    let json = raw.get();
    if json.len() > 1 << 20 && parsed_size(json.as_bytes()) > MAX_PARSED_BYTES {
        let limit = MAX_PARSED_BYTES >> 20;
        return Err(unreadable(
            json,
            format!("it has so many values that it would take over {limit} MiB; remove some"),
        ));
    }
    serde_json::from_str(json)
        .map_err(|error| unreadable(json, format!("{error} (nesting is limited to {MAX_DEPTH} levels)")))
}

/// Names an object that cannot be parsed as a whole.
fn unreadable(json: &str, cause: String) -> ConversionError {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Head {
        kind: Option<String>,
        metadata: Metadata,
    }
    #[derive(Default, Deserialize)]
    struct Metadata {
        name: Option<String>,
        namespace: Option<String>,
    }
    let Head { kind, metadata: Metadata { name, namespace } } = serde_json::from_str(json).unwrap_or_default();
    let object = describe(&json!({"kind": kind, "metadata": {"name": name, "namespace": namespace}}));
    ConversionError { object, path: ".".into(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_kept_after_an_entry_that_cannot_be_an_object() {
        let object = r#"{"apiVersion":"v1","kind":"A"}"#;
        let list = format!("[{object},{object},0,0,{object}]");
        let Objects(kept) = serde_json::from_str(&list).unwrap();
        assert_eq!(kept.iter().map(|raw| raw.get()).collect::<Vec<_>>(), [object, object, "0"]);
    }
}
