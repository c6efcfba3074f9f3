//! Compares the CEL rules of one schema node. Rules are split at `&&` and `||`, so that regrouping is no change.

use std::collections::HashSet;

use serde_json::Value;

use super::Changes;
use crate::cli::crd::{list, text};
use crate::cli::report::Severity;
use crate::cli::schema::scan::scan;
use crate::cli::schema::validate::Constraint;
use crate::cli::schema::{RULES, field, keeps_unknown, properties};

/// Every alternative that only one side has is held against every one of the other.
const MAX_COMPARISONS: u64 = 1_000_000;

/// One of the conditions that must all hold, as the alternatives that satisfy it.
struct Clause<'a> {
    alternatives: Vec<String>,
    rule: &'a str,
}

pub fn compare(changes: &mut Changes, path: &str, old: &Value, new: &Value) {
    if old[RULES] == new[RULES] {
        return;
    }
    let (before, after) = (clauses(old), clauses(new));
    let (gone, added) = (not_in(&before, &after), not_in(&after, &before));
    if size(added.iter().copied()) * size(&before) + size(gone.iter().copied()) * size(&after) > MAX_COMPARISONS {
        let message = "the rules change, and have too many conditions to be compared".to_owned();
        return changes.push(Severity::Warning, "cel-changed", path, message, Some(Constraint::Cel));
    }
    let mut spare: Vec<_> = gone.into_iter().filter(|old| !after.iter().any(|new| implies(old, new))).collect();
    let mut reported = Vec::new();
    for clause in added.into_iter().filter(|new| !before.iter().any(|old| implies(old, new))) {
        let narrowed = spare.iter().position(|old| implies(clause, old));
        let replaced = narrowed.or(spare.len().checked_sub(1)).map(|position| spare.remove(position));
        let (severity, name, what) = match replaced {
            _ if needs_new_field(clause, old, new) => {
                (Severity::Warning, "cel-added", "is added, but only limits new fields")
            }
            None => (Severity::Breaking, "cel-added", "is added"),
            Some(_) if narrowed.is_some() => (Severity::Breaking, "cel-tightened", "is tighter than before"),
            Some(_) => (Severity::Warning, "cel-changed", "replaces another, and may accept less"),
        };
        if !reported.contains(&(clause.rule, severity)) {
            reported.push((clause.rule, severity));
            // Stored objects say nothing about a rule on updates.
            let constraint = (!clause.rule.contains("oldSelf")).then_some(Constraint::Cel);
            let rule = clause.rule.split_whitespace().collect::<Vec<_>>().join(" ");
            changes.push(severity, name, path, format!("the rule `{rule}` {what}"), constraint);
        }
    }
}

fn not_in<'c, 'a>(these: &'c [Clause<'a>], those: &[Clause]) -> Vec<&'c Clause<'a>> {
    let those: HashSet<_> = those.iter().map(|clause| &clause.alternatives).collect();
    these.iter().filter(|clause| !those.contains(&clause.alternatives)).collect()
}

fn size<'c>(clauses: impl IntoIterator<Item = &'c Clause<'c>>) -> u64 {
    clauses.into_iter().map(|clause| clause.alternatives.len() as u64).sum()
}

fn clauses(schema: &Value) -> Vec<Clause<'_>> {
    let rules = list(&schema[RULES]).iter().map(|rule| text(&rule["rule"]));
    let of_rule = |rule| {
        let clause = move |condition: String| Clause { alternatives: split(&condition, "||"), rule };
        split(&compact(rule), "&&").into_iter().map(clause)
    };
    rules.flat_map(of_rule).collect()
}

fn compact(rule: &str) -> String {
    scan(rule).filter(|(_, c, depth)| depth.is_none() || !c.is_whitespace()).map(|(_, c, _)| c).collect()
}

/// The operands of `operator`, or the whole expression where that is not its outermost operator.
fn split(expression: &str, operator: &str) -> Vec<String> {
    let mut expression = expression;
    // Brackets around the whole leave nothing else at depth 0. Nobody nests them deeply on purpose.
    for _ in 0..8 {
        match expression.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')) {
            Some(inner) if scan(expression).filter(|(_, _, depth)| *depth == Some(0)).count() == 2 => {
                expression = inner
            }
            _ => break,
        }
    }
    let positions = |token: &str| -> Vec<usize> {
        let outermost = scan(expression).filter(|(_, _, depth)| *depth == Some(0));
        outermost.map(|(at, ..)| at).filter(|at| expression[*at..].starts_with(token)).collect()
    };
    let looser = !positions("?").is_empty() || operator == "&&" && !positions("||").is_empty();
    let cuts = if looser { Vec::new() } else { positions(operator) };
    let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut + operator.len()));
    let ends = cuts.iter().copied().chain([expression.len()]);
    starts.zip(ends).map(|(start, end)| expression.get(start..end).unwrap_or_default().to_owned()).collect()
}

/// Whether whatever satisfies `given` is sure to satisfy `wanted`.
fn implies(given: &Clause, wanted: &Clause) -> bool {
    given
        .alternatives
        .iter()
        .all(|given| wanted.alternatives.iter().any(|wanted| given == wanted || within(given, wanted)))
}

/// Whether both compare the same thing with a number, and `given` leaves no more room than `wanted`.
fn within(given: &str, wanted: &str) -> bool {
    matches!((bound(given), bound(wanted)), (Some((a, given)), Some((b, wanted))) if a == b && given <= wanted)
}

/// How far a comparison lets a value go, and whether that far itself is allowed.
type Reach = (f64, bool);

/// For `self.size()<=5`: the text up to the direction, which is `self.size()<`, and the reach.
fn bound(comparison: &str) -> Option<(&str, Reach)> {
    let outermost = || scan(comparison).filter(|(_, _, depth)| *depth == Some(0));
    if outermost().any(|(_, c, _)| "?&|".contains(c)) {
        return None;
    }
    let (at, sign, _) = outermost().find(|(_, c, _)| "<>".contains(*c))?;
    let number = &comparison[at + 1..];
    let limit: f64 = number.trim_start_matches('=').parse().ok()?;
    Some((&comparison[..=at], (if sign == '<' { limit } else { -limit }, number.starts_with('='))))
}

/// Whether the clause holds for every object that lacks the fields that this change adds.
fn needs_new_field(clause: &Clause, old: &Value, new: &Value) -> bool {
    let mut added =
        properties(new).filter(|(name, schema)| field(old, name).is_none() && schema.get("default").is_none());
    !keeps_unknown(old)
        && added.any(|(name, _)| {
            let present = format!("has(self.{name})");
            clause.alternatives.iter().any(|alternative| match alternative.strip_prefix('!') {
                Some(negated) => split(negated, "&&").contains(&present) && split(alternative, "&&").len() == 1,
                None => alternative.starts_with(&format!("{present}?")) && alternative.ends_with(":true"),
            })
        })
}
