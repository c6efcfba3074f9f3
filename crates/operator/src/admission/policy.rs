//! Writes of our own kinds: a new spec is validated, and every write is logged with its user.

use freeze_api::{Problem, parse};
use freeze_core::PolicyKind;

use super::Case;
use super::review::{Answer, Failure, Operation, Refusal};

const TOO_LARGE: &str = "spec: has too many values to be read; split it into several policies";

pub(super) fn review(case: &Case<'_>, kind: PolicyKind) -> Result<Answer, Failure> {
    let request = case.request;
    let (old, new) = request.states()?;
    let (object, is_whole) = new.parsed().map_or_else(|| (new.head(), false), |object| (object, true));
    let parsed = parse(kind, &object);

    // An invalid object that is stored already can still be annotated, migrated and deleted.
    let keeps_spec = request.operation != Operation::Create
        && (old.spec.fields().eq(new.spec.fields()) || old.parsed().is_some_and(|old| old["spec"] == object["spec"]));
    let mut answer = Answer::default();
    let refuse = |problems: &str| Refusal::invalid(format!("{} is invalid: {problems}", parsed.id));
    if !keeps_spec && !is_whole {
        answer.refusal = Some(refuse(TOO_LARGE));
    } else if !keeps_spec {
        let review = parsed.review(&case.snapshot.policies, case.now);
        let problems: Vec<String> = review.problems.iter().map(Problem::to_string).collect();
        answer.refusal = (!problems.is_empty()).then(|| refuse(&problems.join("; ")));
        answer.warnings = review.warnings;
    }
    if !request.is_dry_run() {
        tracing::info!(
            user = request.user_info.name,
            operation = format!("{:?}", request.operation).to_uppercase(),
            policy = %parsed.id,
            accepted = answer.refusal.is_none(),
            spec = %object["spec"],
            "policy write",
        );
    }
    Ok(answer)
}
