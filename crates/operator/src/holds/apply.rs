//! Carries out one step on one object.

use freeze_cluster::rest::{Collection, describe, refusal_code, text};
use freeze_core::hold::{Entry, Holdable, Resource, Step};
use jiff::Timestamp;
use kube::Error;
use serde_json::{Value, json};

use super::kinds::discover;
use crate::context::Context;
use crate::writer::Writer;

pub(super) enum Outcome {
    /// The object now agrees with the step, and is this.
    Done(Value),
    /// The step was planned on an older state than this one, and nothing was changed.
    Outdated(Value),
    Gone,
    /// `refused` tells a write that surely did not happen from one that may have.
    Failed {
        cause: String,
        refused: bool,
    },
}

fn path(resource: &Resource, namespace: &str, name: &str) -> String {
    Collection::new(&resource.recipe.group, &resource.version, &resource.plural).within(namespace).item(name)
}

/// The object with this UID, unless it is gone or has been replaced by another of its name.
async fn fetch(writer: &Writer, path: &str, uid: &str) -> Result<Option<Value>, Error> {
    Ok(writer.get(path).await?.filter(|object| object["metadata"]["uid"] == uid))
}

/// The object of a ledger entry. If its kind has moved to another API version since, `entry` is given that one.
pub(super) async fn find(
    context: &Context,
    writer: &Writer,
    uid: &str,
    entry: &mut Entry,
) -> Result<Option<Value>, Error> {
    let found = fetch(writer, &path(&entry.resource, &entry.namespace, &entry.name), uid).await?;
    if found.is_some() || entry.resource.recipe.workload_kind().is_some() {
        return Ok(found);
    }
    match discover(&context.client, &entry.resource.recipe).await?.filter(|served| *served != entry.resource) {
        Some(served) => entry.resource = served,
        None => return Ok(None),
    }
    fetch(writer, &path(&entry.resource, &entry.namespace, &entry.name), uid).await
}

pub(super) async fn apply(writer: &Writer, step: &Step) -> Outcome {
    let object = &step.object;
    let path = path(&object.resource, &object.namespace, &object.name);
    let failed = |error: Error| {
        let refused = refusal_code(&error).is_some_and(|code| code < 500);
        Outcome::Failed { cause: describe(&error), refused }
    };
    let written = match &step.patch {
        Some(patch) => match write(writer, &path, step, patch).await {
            Ok(written) => Some(written),
            Err(error) if matches!(refusal_code(&error), Some(404 | 409)) => None,
            Err(error) => return failed(error),
        },
        None => None,
    };
    let current = match written {
        Some(written) => written,
        // A step with no patch has no precondition, so it is checked against the object as it is.
        None => match fetch(writer, &path, &object.uid).await {
            Ok(Some(live))
                if step.patch.is_none() && Holdable::read(&object.resource, live.clone()).is_equivalent(object) =>
            {
                live
            }
            Ok(Some(live)) => return Outcome::Outdated(live),
            Ok(None) => return Outcome::Gone,
            Err(error) => return failed(error),
        },
    };
    match writer.disown(&path, &current).await {
        Ok(disowned) => Outcome::Done(disowned.unwrap_or(current)),
        // The patch stands, and the next plan sees that we are still named.
        Err(_) if step.patch.is_some() => Outcome::Done(current),
        Err(error) => failed(error),
    }
}

async fn write(writer: &Writer, path: &str, step: &Step, patch: &Value) -> Result<Value, Error> {
    let mut version = step.object.resource_version.clone();
    if step.skip_missed_runs {
        // The CronJob controller makes up the last run that was due after this time.
        let status = json!({"status": {"lastScheduleTime": format!("{:.0}", Timestamp::now())}});
        version =
            text(&writer.patch(&format!("{path}/status"), &version, status).await?["metadata"]["resourceVersion"]);
    }
    writer.patch(path, &version, patch.clone()).await
}

/// Who last wrote the held field, by the object's `managedFields`; failing that, who last wrote anything but status.
pub(super) async fn rival(writer: &Writer, object: &Holdable) -> Option<String> {
    let live = fetch(writer, &path(&object.resource, &object.namespace, &object.name), &object.uid).await.ok()??;
    let keys = &object.resource.recipe.field.0;
    let owns = |entry: &Value| {
        keys.iter().try_fold(&entry["fieldsV1"], |fields, key| fields.get(format!("f:{key}"))).is_some()
    };
    let entries = live["metadata"]["managedFields"].as_array()?.iter().filter(|entry| entry["subresource"] != "status");
    entries.max_by_key(|entry| (owns(entry), entry["time"].as_str())).map(|entry| text(&entry["manager"]))
}
