//! Which changes lie between two `spec`s. Only the fields whose bytes differ are parsed: mostly one, or none.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Change, Changes, Kind};

/// Parsed JSON can take 130 times its bytes. Past this, a field whose bytes differ has changed, as the API server
/// writes both of its states alike.
const LARGEST_PARSED: usize = 256 << 10;

/// The `spec` of a workload or of its `Scale`, with its defaults filled in, as the unparsed text of each field.
#[derive(Debug, Default, Deserialize)]
pub struct Spec<'a>(#[serde(borrow)] Option<BTreeMap<Name<'a>, &'a RawValue>>);

/// A bare `Cow` as a key would always be copied.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// The changes between two `spec`s, each as JSON.
pub fn classify(kind: Kind, old_spec: &str, new_spec: &str) -> Result<Changes, serde_json::Error> {
    serde_json::from_str::<Spec<'_>>(old_spec)?.changes_to(&serde_json::from_str(new_spec)?, kind)
}

impl<'a> Spec<'a> {
    pub fn changes_to(&self, new: &Self, kind: Kind) -> Result<Changes, serde_json::Error> {
        let mut changes = Changes::default();
        for name in self.names().chain(new.names().filter(|name| self.field(name).is_none())) {
            let [before, after] = [self, new].map(|spec| spec.field(name).unwrap_or("null"));
            if before == after {
                continue;
            }
            // Parsing two pod templates would be half the work of a review, and all that counts is whether they differ.
            let surely_differ = before.len() + after.len() > LARGEST_PARSED
                || (name.0 == "template" && first_differ_in_a_string(before, after));
            let (before, after): (Value, Value) = match surely_differ {
                true => (0.into(), 1.into()),
                false => (serde_json::from_str(before)?, serde_json::from_str(after)?),
            };
            if before != after {
                changes = field_changes(kind, &name.0, before, after).iter().fold(changes, Changes::with);
            }
        }
        Ok(changes)
    }

    /// Each field's name and JSON, sorted by name.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().flatten().map(|(name, text)| (&*name.0, text.get()))
    }

    fn names(&self) -> impl Iterator<Item = &Name<'a>> {
        self.0.iter().flat_map(BTreeMap::keys)
    }

    fn field(&self, name: &Name<'a>) -> Option<&'a str> {
        Some(self.0.as_ref()?.get(name)?.get())
    }
}

/// Whether two JSON texts are the same up to a field's string value, and have different strings there.
fn first_differ_in_a_string(before: &str, after: &str) -> bool {
    let (mut opened, mut escaped) = (None, false);
    for (at, (byte, _)) in before.bytes().zip(after.bytes()).take_while(|(a, b)| a == b).enumerate() {
        if byte == b'"' && !escaped {
            opened = opened.xor(Some(at));
        }
        escaped = byte == b'\\' && !escaped;
    }
    let Some(start) = opened.filter(|start| before[..*start].ends_with(':')) else { return false };
    let string = |text: &str| serde_json::Deserializer::from_str(&text[start..]).into_iter::<String>().next()?.ok();
    string(before).zip(string(after)).is_some_and(|(before, after)| before != after)
}

fn field_changes(kind: Kind, name: &str, mut before: Value, mut after: Value) -> Changes {
    let switched_off = before == true;
    match (kind, name) {
        (Kind::CronJob, "suspend") if switched_off => Change::Resume.into(),
        (Kind::CronJob, _) => Change::Spec.into(),
        (_, "template") => Change::RollOut.into(),
        (Kind::Deployment, "paused") if switched_off => Change::RollOut.into(),
        // A `Scale` leaves zero out.
        (_, "replicas") if before.as_i64().unwrap_or(0) == after.as_i64().unwrap_or(0) => Changes::default(),
        (_, "replicas") => Change::Scale.into(),
        // Like a lowered partition, this replaces the pods that still have an earlier template.
        (_, "updateStrategy") if before["type"] == "OnDelete" && after["type"] == "RollingUpdate" => {
            Changes::from(Change::RollOut).with(Change::Spec)
        }
        (Kind::StatefulSet, "updateStrategy") => {
            let dropped = take_partition(&mut before) > take_partition(&mut after) && after["type"] != "OnDelete";
            match (dropped, before == after) {
                (true, true) => Change::RollOut.into(),
                (true, false) => Changes::from(Change::RollOut).with(Change::Spec),
                (false, _) => Change::Spec.into(),
            }
        }
        _ => Change::Spec.into(),
    }
}

fn take_partition(strategy: &mut Value) -> i64 {
    let Some(strategy) = strategy.as_object_mut() else { return 0 };
    let Some(Value::Object(mut rolling)) = strategy.remove("rollingUpdate") else { return 0 };
    let partition = rolling.remove("partition").and_then(|value| value.as_i64());
    if !rolling.is_empty() {
        strategy.insert("rollingUpdate".to_owned(), rolling.into());
    }
    partition.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_give_what_comparing_parsed_specs_gives() {
        let templates = [
            r#"{"a":"<","b":"é"}"#,
            r#"{"a":"\u003c","b":"é"}"#,
            r#"{"b":"é","a":"<"}"#,
            r#"{"a":"<","b":"è"}"#,
            r#"{"a":"<","b":"\u00e9"}"#,
            r#"{"a":":","b":"c"}"#,
            r#"{"a":":" ,"b":"c"}"#,
            r#"{"a\":":1,"x":1,"y":2}"#,
            r#"{"a\":":1,"y":2,"x":1}"#,
            r#"{"a":"\\","x":1,"y":2}"#,
            r#"{"a":"\\","y":2,"x":1}"#,
        ];
        let others = ["", r#","replicas":0"#, r#","replicas":2"#, r#","paused":true,"a\"":1"#];
        let specs =
            templates.iter().flat_map(|template| others.map(|rest| format!(r#"{{"template":{template}{rest}}}"#)));
        let specs: Vec<String> = specs.chain(["{}".to_owned()]).collect();
        for (old, new) in specs.iter().flat_map(|old| specs.iter().map(move |new| (old, new))) {
            let [before, after] = [old, new].map(|text| serde_json::from_str::<Value>(text).unwrap());
            for kind in Kind::ALL {
                let differing = ["template", "replicas", "paused", "a\""].into_iter().filter(|f| before[f] != after[f]);
                let changes =
                    differing.map(|name| field_changes(kind, name, before[name].clone(), after[name].clone()));
                let expected: Changes = changes.flat_map(Changes::iter).collect();
                assert_eq!(classify(kind, old, new).unwrap(), expected, "{old} to {new}");
            }
        }
    }
}
