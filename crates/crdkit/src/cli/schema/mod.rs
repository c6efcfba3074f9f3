//! What the API server does with a structural schema: look fields up, prune, default and validate.

mod cel;
mod formats;
pub mod generate;
pub mod pattern;
pub mod scan;
pub mod structural;
pub mod validate;

use serde_json::Value;

use crate::mapping::brief;
use crate::path::{Step, child};

pub const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub const RULES: &str = "x-kubernetes-validations";
/// Keywords that only explain.
pub const PROSE: [&str; 4] = ["description", "title", "example", "externalDocs"];

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The schema of a map's values.
pub fn map_values(schema: &Value) -> Option<&Value> {
    schema.get("additionalProperties").filter(|values| values.is_object())
}

/// The schema of a list's elements or a map's values.
pub fn elements(schema: &Value) -> Option<&Value> {
    schema.get("items").or_else(|| map_values(schema))
}

pub fn field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or_else(|| map_values(schema))
}

pub fn keeps_unknown(schema: &Value) -> bool {
    schema[PRESERVE] == true || schema["additionalProperties"] == true
}

/// Whether the API server looks after this field itself, whatever the schema says.
pub fn is_implicit(schema: &Value, is_root: bool, name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata") && (is_root || schema[EMBEDDED] == true)
}

pub fn type_of(schema: &Value) -> &str {
    let either = || schema["anyOf"][0]["type"] == "integer" && schema["anyOf"][1]["type"] == "string";
    match schema["type"].as_str() {
        _ if schema[INT_OR_STRING] == true => "int-or-string",
        Some(name) => name,
        None if either() => "int-or-string",
        None if schema.get("properties").is_some() && !keeps_unknown(schema) => "object",
        None => "any",
    }
}

/// Whether every value of the type `narrow` is also of the type `wide`.
pub fn type_fits(narrow: &str, wide: &str) -> bool {
    narrow == wide
        || matches!((narrow, wide), (_, "any") | ("integer", "number") | ("integer" | "string", "int-or-string"))
}

pub enum Place<'a> {
    Described(&'a Value),
    /// Inside a subtree that keeps unknown fields.
    Schemaless,
    Missing,
}

pub fn lookup<'a>(mut schema: &'a Value, path: &[Step]) -> Place<'a> {
    for step in path {
        let next = if let Step::Key(name) = step { field(schema, name) } else { elements(schema) };
        match next {
            Some(next) => schema = next,
            None if keeps_unknown(schema) => return Place::Schemaless,
            None => return Place::Missing,
        }
    }
    Place::Described(schema)
}

/// Removes what the API server would not store, and gives the paths of the unknown fields among that.
pub fn prune(schema: &Value, object: &mut Value) -> Vec<String> {
    fn walk(schema: &Value, value: &mut Value, path: &str, inherited: bool, unknown: &mut Vec<String>) {
        let keeps = inherited || keeps_unknown(schema);
        match value {
            Value::Object(fields) => fields.retain(|name, value| match field(schema, name) {
                _ if is_implicit(schema, path.is_empty(), name) => true,
                Some(inner) if value.is_null() => inner["nullable"] == true,
                Some(inner) => {
                    if value.is_object() || value.is_array() {
                        walk(inner, value, &child(path, name), false, unknown);
                    }
                    true
                }
                None => {
                    unknown.extend((!keeps).then(|| child(path, name)));
                    keeps
                }
            }),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    walk(&schema["items"], item, &format!("{path}[{index}]"), keeps, unknown);
                }
            }
            _ => {}
        }
    }
    let mut unknown = Vec::new();
    walk(schema, object, "", false, &mut unknown);
    unknown
}

pub fn apply_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, default) in properties(schema).filter_map(|(name, inner)| Some((name, inner.get("default")?))) {
                fields.entry(name).or_insert_with(|| default.clone());
            }
            for (name, value) in fields {
                field(schema, name).into_iter().for_each(|inner| apply_defaults(inner, value));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| apply_defaults(&schema["items"], item)),
        _ => {}
    }
}

/// Whether two schemas differ in nothing but their prose.
pub fn equivalent(a: &Value, b: &Value) -> bool {
    let (Some(left), Some(right)) = (a.as_object(), b.as_object()) else { return a == b };
    left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))).all(|key| match key.as_str() {
        key if PROSE.contains(&key) => true,
        "properties" => {
            properties(a).count() == properties(b).count()
                && properties(a).all(|(name, inner)| equivalent(inner, &b["properties"][name]))
        }
        "items" | "additionalProperties" => equivalent(&a[key], &b[key]),
        _ => a[key] == b[key],
    })
}

/// The first path at which two values differ, and how.
pub fn difference(before: &Value, after: &Value) -> Option<(String, String)> {
    fn walk(before: Option<&Value>, after: Option<&Value>, path: String) -> Option<(String, String)> {
        match (before, after) {
            _ if before == after => None,
            (Some(Value::Object(a)), Some(Value::Object(b))) => {
                a.keys().chain(b.keys()).find_map(|key| walk(a.get(key), b.get(key), child(&path, key)))
            }
            (Some(Value::Array(a)), Some(Value::Array(b))) => {
                (0..a.len().max(b.len())).find_map(|index| walk(a.get(index), b.get(index), format!("{path}[{index}]")))
            }
            (Some(Value::Number(a)), Some(Value::Number(b)))
                if a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64() =>
            {
                None
            }
            _ => {
                let [before, after] = [before, after].map(|value| value.map_or("nothing".into(), brief));
                Some((path, format!("{before} comes back as {after}")))
            }
        }
    }
    walk(Some(before), Some(after), String::new())
}

/// The first keyword with a value of the wrong type, which would otherwise be read as absent: its path and why.
pub fn malformed(schema: &Value, path: &str) -> Option<(String, String)> {
    let Some(keywords) = schema.as_object() else {
        return Some((path.to_owned(), format!("expected a schema, found {}", brief(schema))));
    };
    keywords.iter().filter(|(_, value)| !value.is_null()).find_map(|(keyword, value)| {
        let (fits, wanted) = match keyword.as_str() {
            "properties" if value.is_object() => {
                let path = child(path, keyword);
                return properties(schema).find_map(|(name, inner)| malformed(inner, &child(&path, name)));
            }
            "additionalProperties" if value.is_boolean() => return None,
            "properties" | "items" | "additionalProperties" => return malformed(value, &child(path, keyword)),
            "type" | "format" | "pattern" | LIST_TYPE => (value.is_string(), "text"),
            "enum" | "required" | "allOf" | "anyOf" | "oneOf" | LIST_KEYS | RULES => (value.is_array(), "a list"),
            "minimum" | "maximum" | "multipleOf" | "minLength" | "maxLength" | "minItems" | "maxItems"
            | "minProperties" | "maxProperties" => (value.is_number(), "a number"),
            "nullable" | "exclusiveMinimum" | "exclusiveMaximum" | PRESERVE | INT_OR_STRING | EMBEDDED => {
                (value.is_boolean(), "true or false")
            }
            _ => return None,
        };
        (!fits).then(|| (child(path, keyword), format!("`{keyword}` must be {wanted}, and is {}", brief(value))))
    })
}
