//! Evaluates the CEL rules of one schema node.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kube_cel::{CompiledSchema, ErrorKind, Validator, compile_schema};
use serde_json::Value;

use super::RULES;
use super::scan::scan;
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
    /// The node, with those of its rules that are within the limits.
    schema: Value,
    is_whole: bool,
    compiled: Option<CompiledSchema>,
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
        let fitting = list(&schema[RULES]).iter().filter(|rule| expressions(rule).into_iter().all(within_limits));
        alone[RULES] = fitting.cloned().collect();
        let is_whole = list(&alone[RULES]).len() == list(&schema[RULES]).len();
        Self { is_whole, compiled: compile(&alone), schema: alone }
    }

    pub fn syntax_errors(&self) -> Vec<String> {
        let errors =
            self.compiled.iter().flat_map(|compiled| &compiled.validations).filter_map(|rule| rule.as_ref().err());
        errors.map(|error| error.to_string().lines().next().unwrap_or_default().to_owned()).collect()
    }

    pub fn failures(&self, validator: &Validator, value: &Value) -> Vec<Failure> {
        let rules = list(&self.schema[RULES]);
        let is_quick =
            |rule: &&Value| expressions(rule).into_iter().all(|text| turns(text, &self.schema, value) <= MAX_TURNS);
        let quick: Vec<&Value> = rules.iter().filter(is_quick).collect();
        let without_slow = (quick.len() < rules.len()).then(|| {
            let mut schema = self.schema.clone();
            schema[RULES] = quick.into_iter().cloned().collect();
            compile(&schema)
        });
        let run = |compiled| catch_unwind(AssertUnwindSafe(|| validator.validate_compiled(compiled, value, None))).ok();
        let outcome = without_slow.as_ref().unwrap_or(&self.compiled).as_ref().and_then(run);
        let left_out = (outcome.is_none() || without_slow.is_some() || !self.is_whole)
            .then(|| Failure { message: "some of its CEL rules cannot be evaluated here".into(), certain: false });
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
        let errors = outcome.and_then(Result::err).into_iter().flat_map(|errors| errors.into_vec());
        errors.map(failure).chain(left_out).collect()
    }
}

fn compile(schema: &Value) -> Option<CompiledSchema> {
    catch_unwind(|| compile_schema(schema)).ok()
}

fn expressions(rule: &Value) -> [&str; 2] {
    [text(&rule["rule"]), text(&rule["messageExpression"])]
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

/// The most turns that loops inside each other could take on `value`. A single loop takes no longer than reading it.
fn turns(rule: &str, schema: &Value, value: &Value) -> usize {
    match loop_depth(rule) {
        0 | 1 => 0,
        depth => longest(rule, schema, value).saturating_pow(depth),
    }
}

/// The length of the longest list or map in `value`, leaving out the fields that `rule` does not name.
fn longest(rule: &str, schema: &Value, value: &Value) -> usize {
    let of_field = |(name, value): (&String, &Value)| match schema["properties"].get(name) {
        // A rule spells other names with escapes.
        Some(_) if name.chars().all(char::is_alphanumeric) && !rule.contains(name) => 0,
        known => longest(rule, known.unwrap_or(&schema["additionalProperties"]), value),
    };
    match value {
        Value::Array(items) => {
            items.iter().map(|item| longest(rule, &schema["items"], item)).fold(items.len(), usize::max)
        }
        Value::Object(fields) => {
            let entries = if schema.get("properties").is_some() { 0 } else { fields.len() };
            fields.iter().map(of_field).fold(entries, usize::max)
        }
        _ => 0,
    }
}
