//! Reads what is there in an object from the API server: a field that is missing or of another type counts as absent.

use serde_json::Value;

use crate::Labels;

/// The string, or an empty one.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The entries of a map of strings whose keys pass `keep`.
pub fn strings(value: &Value, keep: impl Fn(&str) -> bool) -> Labels {
    let entries = value.as_object().into_iter().flatten();
    entries.filter(|(key, _)| keep(key)).map(|(key, value)| (key.clone(), text(value))).collect()
}
