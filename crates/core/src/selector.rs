//! Label selectors, kept in a normal form so that two spellings of one selector are equal.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub type Labels = BTreeMap<String, String>;

/// The label that the API server gives every namespace, with its name as the value.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// One entry of `matchExpressions`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    pub values: BTreeSet<String>,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { key: key.to_owned(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    pub fn equals(key: &str, value: &str) -> Self {
        Self::new(key, Operator::In, [value])
    }

    /// Checks what Kubernetes checks of a selector. The error says what would be right.
    pub fn validate(&self) -> Result<(), String> {
        let (prefix, name) = self.key.split_once('/').map_or((None, &*self.key), |(p, name)| (Some(p), name));
        if name.is_empty() || !is_label_word(name) || !prefix.is_none_or(is_dns_name) {
            return Err(format!("{:?} is not a label key; write one like \"env\" or \"example.com/tier\"", self.key));
        }
        if let Some(value) = self.values.iter().find(|value| !is_label_word(value)) {
            return Err(format!(
                "{value:?} is not a label value; use at most 63 letters, digits, '-', '_' and '.', with a letter or \
                 digit at each end"
            ));
        }
        match (self.operator, self.values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => Err(format!("{:?} needs at least one value", self.operator)),
            (Operator::Exists | Operator::DoesNotExist, false) => {
                Err(format!("{:?} takes no values; remove them, or use In or NotIn", self.operator))
            }
            _ => Ok(()),
        }
    }

    fn negated(&self) -> Self {
        let operator = match self.operator {
            Operator::In => Operator::NotIn,
            Operator::NotIn => Operator::In,
            Operator::Exists => Operator::DoesNotExist,
            Operator::DoesNotExist => Operator::Exists,
        };
        Self { operator, ..self.clone() }
    }
}

fn is_word(text: &str, limit: usize, inner: impl Fn(char) -> bool) -> bool {
    let edge = |c: Option<char>| c.is_none_or(|c| c.is_ascii_alphanumeric());
    text.len() <= limit && edge(text.chars().next()) && edge(text.chars().last()) && text.chars().all(inner)
}

fn is_label_word(text: &str) -> bool {
    is_word(text, 63, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_dns_name(text: &str) -> bool {
    let lower = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= 253 && text.split('.').all(|part| !part.is_empty() && is_word(part, 253, lower))
}

/// What a selector asks of one key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Constraint {
    /// Whether `values` lists the values that match, rather than those that do not.
    only: bool,
    /// Sorted.
    values: Vec<String>,
    matches_absent: bool,
}

impl Constraint {
    const ANY: Self = Self { only: false, values: Vec::new(), matches_absent: true };

    fn narrow(&mut self, requirement: &Requirement) {
        let none = BTreeSet::new();
        let (only, values, matches_absent) = match requirement.operator {
            Operator::In => (true, &requirement.values, false),
            Operator::NotIn => (false, &requirement.values, true),
            Operator::Exists => (false, &none, false),
            Operator::DoesNotExist => (true, &none, true),
        };
        let own = BTreeSet::from_iter(std::mem::take(&mut self.values));
        let narrowed = match (self.only, only) {
            (true, true) => &own & values,
            (true, false) => &own - values,
            (false, true) => values - &own,
            (false, false) => &own | values,
        };
        self.values.reserve_exact(narrowed.len());
        self.values.extend(narrowed);
        self.only |= only;
        self.matches_absent &= matches_absent;
    }
}

/// A conjunction of requirements. The default one matches everything.
///
/// It is a list sorted by key, as a tree's smallest node would be most of a policy's memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selector(Vec<(String, Constraint)>);

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut constraints = BTreeMap::new();
        for requirement in requirements {
            constraints.entry(requirement.key.clone()).or_insert(Constraint::ANY).narrow(&requirement);
        }
        let mut sorted = Vec::with_capacity(constraints.len());
        sorted.extend(constraints);
        Self(sorted)
    }
}

impl Selector {
    pub fn and(mut self, requirement: &Requirement) -> Self {
        let position = self.position(&requirement.key).unwrap_or_else(|position| {
            self.0.insert(position, (requirement.key.clone(), Constraint::ANY));
            position
        });
        self.0[position].1.narrow(requirement);
        self
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(key))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, constraint)| match labels.get(key) {
            Some(value) => constraint.values.binary_search(value).is_ok() == constraint.only,
            None => constraint.matches_absent,
        })
    }

    /// Whether some set of labels matches.
    pub fn is_satisfiable(&self) -> bool {
        self.0.iter().all(|(_, wanted)| !wanted.only || wanted.matches_absent || !wanted.values.is_empty())
    }

    /// Whether, as a namespace selector, it can select no namespace but this one.
    pub fn is_pinned_to(&self, namespace: &str) -> bool {
        self.required_values().any(|(key, values)| key == NAME_LABEL && values.iter().all(|value| value == namespace))
    }

    /// The keys that a match must have, each with the values that it may have.
    pub(crate) fn required_values(&self) -> impl Iterator<Item = (&str, &[String])> {
        let required = self.0.iter().filter(|(_, constraint)| constraint.only && !constraint.matches_absent);
        required.map(|(key, constraint)| (key.as_str(), &constraint.values[..]))
    }

    pub fn requirements(&self) -> Vec<Requirement> {
        let mut requirements = Vec::new();
        for (key, Constraint { only, values, matches_absent }) in &self.0 {
            let mut push = |operator: Operator, values: &[String]| {
                requirements.push(Requirement::new(key, operator, values));
            };
            if *only && *matches_absent {
                push(Operator::DoesNotExist, values);
            } else if *only {
                push(Operator::In, values);
            } else {
                if !matches_absent {
                    push(Operator::Exists, &[]);
                }
                if !values.is_empty() {
                    push(Operator::NotIn, values);
                }
            }
        }
        requirements
    }

    /// Selectors that together match what any of `selectors` matches, and of which no two match the same labels.
    /// `None` if that takes more than `limit` of them.
    pub fn disjoint_union(selectors: impl IntoIterator<Item = Self>, limit: usize) -> Option<Vec<Self>> {
        let mut pieces: Vec<Self> = Vec::new();
        for selector in merge_alternatives(selectors) {
            let mut rest = vec![selector];
            for taken in &pieces {
                rest = rest.into_iter().flat_map(|piece| piece.without(taken)).collect();
                if rest.len() > limit {
                    return None;
                }
            }
            pieces.extend(rest);
            if pieces.len() > limit {
                return None;
            }
        }
        Some(pieces)
    }

    fn without(self, other: &Self) -> Vec<Self> {
        let requirements = other.requirements();
        if !requirements.iter().fold(self.clone(), Self::and).is_satisfiable() {
            return vec![self];
        }
        let mut inside = self;
        let mut pieces = Vec::new();
        for requirement in &requirements {
            pieces.push(inside.clone().and(&requirement.negated()));
            inside = inside.and(requirement);
        }
        pieces.retain(Self::is_satisfiable);
        pieces
    }
}

/// Joins the selectors that differ only in the values that they accept for one key, as per-team policies do.
fn merge_alternatives(selectors: impl IntoIterator<Item = Selector>) -> Vec<Selector> {
    let mut merged: BTreeSet<Selector> = selectors.into_iter().filter(Selector::is_satisfiable).collect();
    let keys: BTreeSet<String> = merged.iter().flat_map(|selector| &selector.0).map(|(key, _)| key.clone()).collect();
    for key in keys {
        let mut alternatives: BTreeMap<Selector, BTreeSet<String>> = BTreeMap::new();
        for mut selector in merged.extract_if(.., |selector| selector.required_values().any(|(k, _)| k == key)) {
            let values = selector.position(&key).map(|at| selector.0.remove(at).1.values).unwrap_or_default();
            alternatives.entry(selector).or_default().extend(values);
        }
        let joined = alternatives.into_iter();
        merged.extend(joined.map(|(rest, values)| rest.and(&Requirement::new(&key, Operator::In, values))));
    }
    let mut merged: Vec<Selector> = merged.into_iter().collect();
    // The broadest first, as they swallow others.
    merged.sort_by_key(|selector| selector.0.len());
    merged
}

/// kubectl's syntax, as in `env=prod,tier in (db,web)`.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.requirements().into_iter().map(|Requirement { key, operator, values }| {
            let (count, list) = (values.len(), Vec::from_iter(values).join(","));
            match (operator, count) {
                (Operator::In, 1) => format!("{key}={list}"),
                (Operator::NotIn, 1) => format!("{key}!={list}"),
                (Operator::In, _) => format!("{key} in ({list})"),
                (Operator::NotIn, _) => format!("{key} notin ({list})"),
                (Operator::Exists, _) => key,
                (Operator::DoesNotExist, _) => format!("!{key}"),
            }
        });
        f.write_str(&parts.collect::<Vec<_>>().join(","))
    }
}
