//! AdmissionReviews, from their bytes to those of the answer. No change to a pod template goes unnoticed, and an
//! equal spec is no change.
#![no_main]

#[allow(dead_code, reason = "the operator uses the rest")]
#[path = "../../crates/operator/src/admission/review.rs"]
mod review;

use std::sync::LazyLock;

use freeze_core::{Change, Kind, Object, Policies, Request};
use freeze_fuzz::{NOW, examples, shop};
use review::{Answer, Failure, Operation, Refusal, Review};
use serde_json::Value;

static POLICIES: LazyLock<Policies> = LazyLock::new(examples);

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = check(text);
});

fn check(text: &str) -> Result<(), Failure> {
    let Review { request } = serde_json::from_str(text)?;
    let (old, new) = request.states()?;
    let kind = Kind::ALL.into_iter().find(|kind| kind.plural() == request.resource.resource).unwrap_or(Kind::CronJob);
    let changes = match request.operation {
        Operation::Create => Change::Create.into(),
        Operation::Delete => Change::Delete.into(),
        _ => old.spec.changes_to(&new.spec, kind)?,
    };

    let object = Object::Named { name: &new.metadata.name, old_labels: old.labels(), labels: new.labels() };
    let question = Request { kind, object, changes, user: &request.user_info, rollback: false };
    let decision = POLICIES.selecting(&shop("prod")).decide(&question, NOW);
    let refusal = decision.denial.as_ref().map(|denial| Refusal::forbidden(denial.explain(&new.metadata.name)));
    let answer = Answer { refusal, warnings: decision.warnings(&new.metadata.name), ..Answer::default() };
    let answer: Value = serde_json::from_slice(&answer.to_review(&request.uid)).unwrap();
    assert_eq!(answer["response"]["uid"], *request.uid);
    assert_eq!(answer["response"]["allowed"], decision.is_allowed());

    // The webhook compares bytes where it can. This compares the parsed objects.
    let (whole, parsed): (Value, _) = (serde_json::from_str(text)?, [old.parsed(), new.parsed()]);
    let (old, new) = (&whole["request"]["oldObject"], &whole["request"]["object"]);
    if request.operation == Operation::Update && old.is_object() && new.is_object() {
        assert!(old["spec"] != new["spec"] || changes.is_empty());
        let rollout = if kind == Kind::CronJob { Change::Spec } else { Change::RollOut };
        assert!(old["spec"]["template"] == new["spec"]["template"] || changes.contains(rollout));
        for (parsed, object) in parsed.into_iter().zip([old, new]).filter(|(_, object)| object["spec"].is_object()) {
            assert_eq!(parsed.unwrap()["spec"], object["spec"]);
        }
    }
    Ok(())
}
