//! Conversion between the versions of a CRD, described as data and lossless in both directions.
//!
//! ```
//! use crdkit::mapping::Mappings;
//! use serde_json::json;
//!
//! let mappings = Mappings::parse("widget.yaml", "
//! format: 1
//! group: example.com
//! kind: Widget
//! old: v1alpha1
//! new: v1
//! moves:
//!   spec.schedule: spec.schedule.cron
//! ")?;
//! let old = json!({"apiVersion": "example.com/v1alpha1", "kind": "Widget", "spec": {"schedule": "@daily"}});
//! let new = mappings.convert(old.clone(), "v1")?;
//! assert_eq!(new["spec"], json!({"schedule": {"cron": "@daily"}}));
//! assert_eq!(mappings.convert(new, "v1alpha1")?, old);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod apply;
mod elements;
mod file;
pub(crate) mod gates;
pub(crate) mod kept;
mod plan;
mod review;
pub(crate) mod rules;

use serde_json::Value;

use crate::documents::{self, Document, MAX_DEPTH};
pub use kept::KEPT_ANNOTATION;
use plan::Plan;
pub use review::NotAReview;
#[cfg(feature = "cli")]
pub(crate) use review::read_object;
use rules::{Rule, Side};

/// The mappings of any number of kinds. A kind with more than two versions has one for each neighbouring pair.
#[derive(Debug)]
pub struct Mappings {
    pub(crate) all: Vec<Mapping>,
}

#[derive(Debug)]
pub(crate) struct Mapping {
    pub group: String,
    pub kind: String,
    /// Indexed by [`Side`].
    pub versions: [String; 2],
    pub rules: Vec<Rule>,
    plan: Plan,
}

/// Why an object could not be converted. It prints as `OBJECT: PATH: CAUSE`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object}: {path}: {cause}")]
#[non_exhaustive]
pub struct ConversionError {
    /// Kind, namespace and name, such as `Widget shop/basket`.
    pub object: String,
    pub path: String,
    pub cause: String,
}

/// A [`ConversionError`] that does not know its object yet.
#[derive(Debug)]
pub(crate) struct Fault {
    path: String,
    cause: String,
}

impl Fault {
    fn new(path: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { path: path.into(), cause: cause.into() }
    }

    fn expected(path: impl Into<String>, wanted: &str, found: &Value) -> Self {
        Self::new(path, format!("expected {wanted}, found {}", brief(found)))
    }
}

impl Mappings {
    /// Loads a mapping file, which holds one YAML document for each kind. `file` names it in errors.
    pub fn parse(file: &str, text: &str) -> Result<Self, documents::Error> {
        let documents = documents::parse(file, text.as_bytes())?;
        if documents.is_empty() {
            return Err(documents::Error::new(file, None, "holds no mapping"));
        }
        Self::from_documents(&documents)
    }

    /// Loads mappings that [`documents::read`] found in any number of files.
    pub fn from_documents(documents: &[Document]) -> Result<Self, documents::Error> {
        let mut mappings = Self { all: Vec::new() };
        for document in documents {
            let mapping = file::read(document)?;
            let Mapping { group, kind, versions: [old, new], .. } = &mapping;
            if mappings.route(group, kind, old, new).is_some() {
                let cause = format!("earlier mappings already lead from {old} to {new} of {kind}; keep one way only");
                return Err(document.error_at("new", cause));
            }
            mappings.all.push(mapping);
        }
        Ok(mappings)
    }

    /// Whether some mapping is for this object's group and kind.
    pub fn covers(&self, object: &Value) -> bool {
        let (group, _) = group_and_version(object);
        self.all.iter().any(|mapping| mapping.group == group && object["kind"] == *mapping.kind)
    }

    /// Converts a whole or partial object to the version `to`, given as `v1` or as `example.com/v1`.
    pub fn convert(&self, mut object: Value, to: &str) -> Result<Value, ConversionError> {
        match self.convert_in_place(&mut object, to) {
            Ok(()) => Ok(object),
            Err(Fault { path, cause }) => Err(ConversionError { object: describe(&object), path, cause }),
        }
    }

    /// What an admission webhook should say about the object's feature gates: those that are unknown, deprecated, or
    /// in beta and switched off. Empty unless its mapping has a table of phases.
    pub fn warnings(&self, object: &Value) -> Vec<String> {
        let (group, _) = group_and_version(object);
        let mut warnings = Vec::new();
        for mapping in self.all.iter().filter(|mapping| mapping.group == group && object["kind"] == *mapping.kind) {
            for rule in &mapping.rules {
                let (Some(gates), Some(path)) = (&rule.gates, rule.path(Side::New)) else { continue };
                let Ok(new) = self.convert(object.clone(), &mapping.versions[Side::New as usize]) else { continue };
                warnings.extend(apply::find(&new, path).map(|list| gates.warnings(list)).unwrap_or_default());
            }
        }
        warnings
    }

    fn convert_in_place(&self, object: &mut Value, to: &str) -> Result<(), Fault> {
        let (group, from) = group_and_version(object);
        let kind = object["kind"].as_str().unwrap_or_default();
        let to = to.strip_prefix(group).and_then(|rest| rest.strip_prefix('/')).unwrap_or(to);
        let route = self.route(group, kind, from, to).ok_or_else(|| self.no_route(object, to))?;
        if deeper_than(object, MAX_DEPTH) {
            return Err(Fault::new(".", format!("nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        route.into_iter().try_for_each(|(mapping, from)| mapping.convert(object, from))
    }

    /// The mappings to apply in turn, each with the side to start from. There is at most one way.
    pub(crate) fn route(&self, group: &str, kind: &str, from: &str, to: &str) -> Option<Vec<(&Mapping, Side)>> {
        let of_kind = || self.all.iter().filter(|mapping| mapping.group == group && mapping.kind == kind);
        of_kind().find(|mapping| mapping.versions.iter().any(|version| version == from))?;
        let mut open: Vec<(&str, Vec<(&Mapping, Side)>)> = vec![(from, Vec::new())];
        while let Some((version, route)) = open.pop() {
            if version == to {
                return Some(route);
            }
            for mapping in of_kind().filter(|next| route.last().is_none_or(|(last, _)| !std::ptr::eq(*last, *next))) {
                if let Some(side) = Side::BOTH.into_iter().find(|side| mapping.versions[*side as usize] == version) {
                    open.push((&mapping.versions[side.other() as usize], [&route[..], &[(mapping, side)]].concat()));
                }
            }
        }
        None
    }

    fn no_route(&self, object: &Value, to: &str) -> Fault {
        let known = self
            .all
            .iter()
            .map(|Mapping { group, kind, versions: [old, new], .. }| format!("{kind}.{group} between {old} and {new}"));
        let (from, known) = (brief(&object["apiVersion"]), known.collect::<Vec<_>>().join(", "));
        Fault::new(".apiVersion", format!("no mapping leads from {from} to {to}; the mappings convert {known}"))
    }
}

impl Mapping {
    fn convert(&self, object: &mut Value, from: Side) -> Result<(), Fault> {
        let (source, target) = (&self.versions[from as usize], &self.versions[from.other() as usize]);
        let mut annotation = kept::Annotation::take(object)?;
        let incoming = annotation.remove(source, target);
        let outcome = apply::convert(&self.plan, from, object, incoming)?;
        if let Some(version) = object.get_mut("apiVersion") {
            *version = format!("{}/{target}", self.group).into();
        }
        annotation.put(object, source, target, outcome)
    }
}

pub(crate) fn group_and_version(object: &Value) -> (&str, &str) {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// An object as messages name it: `Widget shop/basket`.
pub(crate) fn describe(object: &Value) -> String {
    let (kind, metadata) = (object["kind"].as_str().unwrap_or("object"), &object["metadata"]);
    let name = metadata["name"].as_str().unwrap_or("(unnamed)");
    match metadata["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}

/// A value, short enough for a message.
pub(crate) fn brief(value: &Value) -> String {
    match value {
        Value::Array(items) if !items.is_empty() => "a list".into(),
        Value::Object(fields) if !fields.is_empty() => "an object".into(),
        Value::String(text) if text.len() > 80 => format!("{:?}...", text.chars().take(60).collect::<String>()),
        _ => value.to_string(),
    }
}

fn deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1)),
        Value::Object(fields) => levels == 0 || fields.values().any(|field| deeper_than(field, levels - 1)),
        _ => false,
    }
}
