//! Evaluates the CEL rules of one schema node.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kube_cel::{CompiledSchema, ErrorKind, Validator, compile_schema};
use serde_json::Value;

use super::RULES;
use crate::cli::crd::{list, text};

/// The parser recurses, so a rule past any of these is left to the API server. Each `?` counts as nesting.
const MAX_RULE_BYTES: usize = 16 << 10;
const MAX_RULE_NESTING: usize = 32;
const MAX_RULE_OPERATORS: usize = 2_000;
/// The evaluator cannot be interrupted, so loops that could take more turns than this are not started.
const MAX_TURNS: usize = 1_000_000;
const LOOPS: [&str; 7] = [".all", ".exists", ".exists_one", ".existsOne", ".map", ".filter", ".sortBy"];

/// The rules of one node, without those of the nodes below it.
pub struct Rules {
    compiled: Option<CompiledSchema>,
    /// The most loops that lie inside each other.
    loop_depth: u32,
}

pub struct Failure {
    pub message: String,
    /// False where the rule could not be evaluated here.
    pub certain: bool,
}

impl Rules {
    pub fn of(schema: &Value) -> Self {
        let mut alone = schema.clone();
        strip(&mut alone);
        alone[RULES] = schema[RULES].clone();
        let texts =
            || list(&schema[RULES]).iter().flat_map(|rule| [&rule["rule"], &rule["messageExpression"]]).map(text);
        let compiled = texts().all(within_limits).then(|| catch_unwind(|| compile_schema(&alone)).ok()).flatten();
        Self { compiled, loop_depth: texts().map(loop_depth).max().unwrap_or(0) }
    }

    pub fn syntax_errors(&self) -> Vec<String> {
        let errors =
            self.compiled.iter().flat_map(|compiled| &compiled.validations).filter_map(|rule| rule.as_ref().err());
        errors.map(|error| error.to_string().lines().next().unwrap_or_default().to_owned()).collect()
    }

    pub fn failures(&self, validator: &Validator, value: &Value) -> Vec<Failure> {
        let run = |compiled| catch_unwind(AssertUnwindSafe(|| validator.validate_compiled(compiled, value, None))).ok();
        let is_quick = self.loop_depth < 2 || longest(value).saturating_pow(self.loop_depth) <= MAX_TURNS;
        let Some(outcome) = self.compiled.as_ref().filter(|_| is_quick).and_then(run) else {
            return vec![Failure { message: "its CEL rules cannot be evaluated here".into(), certain: false }];
        };
        let failure = |error: kube_cel::ValidationError| match error.kind {
            // The evaluator takes the size of a string in bytes, where the API server counts characters, and it reads a
            // doubled sign as a single one.
            ErrorKind::ValidationFailure => {
                let certain =
                    (!error.rule.contains("size(") || value.to_string().is_ascii()) && !has_doubled_sign(&error.rule);
                Failure { message: error.message, certain }
            }
            ErrorKind::EvaluationError if is_fault_of_value(&error.message) => {
                Failure { message: format!("the rule `{}` fails: {}", error.rule, error.message), certain: true }
            }
            _ => Failure {
                message: format!("the rule `{}` cannot be evaluated here: {}", error.rule, error.message),
                certain: false,
            },
        };
        outcome.err().into_iter().flat_map(|errors| errors.into_vec()).map(failure).collect()
    }
}

/// The API server refuses an object on which a rule errs. Other errors may be gaps in the evaluator here.
fn is_fault_of_value(message: &str) -> bool {
    const PARSERS: [&str; 10] =
        ["duration", "timestamp", "int", "uint", "double", "quantity", "url", "ip", "cidr", "semver"];
    let message = message.to_lowercase();
    ["no such key", "by zero", "index out of bounds"].iter().any(|words| message.contains(words))
        || PARSERS.iter().any(|name| message.contains(&format!("executing function '{name}'")))
}

fn strip(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| ![RULES, "description", "allOf", "anyOf", "oneOf"].contains(&keyword.as_str()));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(strip),
            ("items" | "additionalProperties", inner) => strip(inner),
            _ => {}
        }
    }
}

/// Each character with its depth in brackets, or with `None` inside a string.
pub fn scan(rule: &str) -> impl Iterator<Item = (usize, char, Option<usize>)> {
    let (mut depth, mut quote, mut escaped) = (0_usize, None, false);
    rule.char_indices().map(move |(at, c)| {
        if let Some(open) = quote {
            quote = (escaped || c != open).then_some(open);
            escaped = !escaped && c == '\\';
            return (at, c, None);
        }
        quote = "'\"".contains(c).then_some(c);
        depth = depth.saturating_sub(")]}".contains(c).into());
        let here = depth;
        depth += usize::from("([{".contains(c));
        (at, c, Some(here))
    })
}

fn within_limits(rule: &str) -> bool {
    rule.len() <= MAX_RULE_BYTES
        && rule.matches('?').count() <= MAX_RULE_NESTING
        && rule.matches(|c| ".([{+-*/%!<>=".contains(c)).count() <= MAX_RULE_OPERATORS
        && scan(rule).all(|(_, _, depth)| depth.is_none_or(|depth| depth <= MAX_RULE_NESTING))
}

fn has_doubled_sign(rule: &str) -> bool {
    scan(rule).any(|(at, _, depth)| depth.is_some() && ["!!", "--"].iter().any(|signs| rule[at..].starts_with(signs)))
}

fn loop_depth(rule: &str) -> u32 {
    // The depth in brackets of each loop that is open.
    let (mut open, mut deepest) = (Vec::new(), 0);
    for (at, c, depth) in scan(rule).filter_map(|(at, c, depth)| Some((at, c, depth?))) {
        open.pop_if(|start| c == ')' && *start == depth);
        if c == '(' && LOOPS.iter().any(|name| rule[..at].trim_end().ends_with(name)) {
            open.push(depth);
            deepest = deepest.max(open.len() as u32);
        }
    }
    deepest
}

/// The length of the longest list or map in `value`.
fn longest(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(longest).fold(items.len(), usize::max),
        Value::Object(fields) => fields.values().map(longest).fold(fields.len(), usize::max),
        _ => 0,
    }
}
