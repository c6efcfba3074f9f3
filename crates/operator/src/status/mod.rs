//! Keeps the status of every custom resource true, waking at the next boundary of any of them.

mod derive;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

pub use derive::exception_state;
use freeze_cluster::rest::{describe, is_newer, refusal_code, text};
use freeze_cluster::{Snapshot, Stored};
use freeze_core::sleep::{Status, refusal};
use freeze_core::{PolicyId, PolicyKind};
use futures::StreamExt;
use jiff::Timestamp;

use self::derive::{Derived, Facts, derive};
use crate::context::{Context, backoff, sleep_until};
use crate::writer::Writer;

/// Leaves most of the writer's slots to holds.
const IN_FLIGHT: usize = 8;
/// Lets a burst of changes be handled in one pass.
const BETWEEN_PASSES: Duration = Duration::from_millis(25);

/// What is known of one object since it was last looked at.
#[derive(Clone, Default)]
struct Settled {
    /// The version that needs nothing more before `until`.
    resource_version: String,
    until: Option<Timestamp>,
    /// Writes that have failed in a row. `until` is then the time of the next try.
    failures: u32,
}

pub async fn maintain(context: &Context, writer: &Writer) {
    let (mut snapshots, mut kinds) = (context.cache.subscribe(), context.objects.kind_changes());
    let mut settled: HashMap<String, Settled> = HashMap::new();
    loop {
        snapshots.mark_unchanged();
        let snapshot = context.cache.ready().await;
        let (counts, unavailable) = (sleep_counts(&snapshot), context.objects.unavailable());
        let last = std::mem::take(&mut settled);
        let passes = snapshot.stored.values().map(async |stored| {
            let (now, last) = (Timestamp::now(), last.get(&stored.uid));
            if let Some(last) = last.filter(|last| can_wait(stored, last, now)) {
                return (stored.uid.clone(), last.clone());
            }
            let facts = Facts {
                stored,
                status: &stored.status(),
                policies: &snapshot.policies,
                counts: counts.get(&stored.parsed.id).copied().unwrap_or_default(),
                unavailable: &unavailable,
                now,
            };
            (stored.uid.clone(), reconcile(context, writer, &facts, last.map_or(0, |last| last.failures)).await)
        });
        settled = futures::stream::iter(passes).buffer_unordered(IN_FLIGHT).collect().await;

        tokio::time::sleep(BETWEEN_PASSES).await;
        tokio::select! {
            _ = snapshots.changed() => {}
            _ = kinds.changed() => {}
            () = sleep_until(settled.values().filter_map(|settled| settled.until).min()) => {}
        }
    }
}

async fn reconcile(context: &Context, writer: &Writer, facts: &Facts<'_>, failures: u32) -> Settled {
    let (stored, started) = (facts.stored, Instant::now());
    let Derived { status, boundary, events } = derive(facts);
    let mut settled = Settled { resource_version: stored.resource_version.clone(), until: boundary, failures: 0 };
    if status == *facts.status {
        return settled;
    }
    let path =
        context.storage.of(stored.parsed.id.kind).map_or_else(|| stored.path(), |version| stored.path_in(&version));
    match writer.set_status(&path, &stored.resource_version, &status).await {
        Ok(written) => {
            settled.resource_version = text(&written["metadata"]["resourceVersion"]);
            for (severity, reason, message) in events {
                tracing::info!(policy = %stored.parsed.id, reason, "{message}");
                context.events.emit(stored, severity, reason, &message);
            }
        }
        Err(error) => {
            if !matches!(refusal_code(&error), Some(404 | 409)) {
                tracing::warn!(policy = %stored.parsed.id, error = describe(&error), "the status cannot be written");
            }
            (settled.until, settled.failures) = (Some(Timestamp::now() + backoff(failures)), failures + 1);
        }
    }
    context.metrics.reconciled(stored.parsed.id.kind.name(), started.elapsed());
    settled
}

/// The status of a freeze or a window depends on nothing but itself and the clock.
fn can_wait(stored: &Stored, last: &Settled, now: Timestamp) -> bool {
    let independent = matches!(stored.parsed.id.kind, PolicyKind::ChangeFreeze | PolicyKind::MaintenanceWindow);
    let unchanged = last.resource_version == stored.resource_version && (independent || last.failures > 0);
    let awaiting_our_write = is_newer(&last.resource_version, &stored.resource_version);
    (unchanged || awaiting_our_write) && last.until.is_none_or(|until| now < until)
}

/// For each sleep schedule: how many namespaces it selects that may sleep, and how many of them are asleep.
fn sleep_counts(snapshot: &Snapshot) -> BTreeMap<&PolicyId, (i64, i64)> {
    let mut counts: BTreeMap<&PolicyId, (i64, i64)> = BTreeMap::new();
    let any = snapshot.stored.keys().any(|id| id.kind == PolicyKind::SleepSchedule);
    let namespaces = snapshot.namespaces.values().map(|known| &known.namespace);
    for namespace in namespaces.filter(|namespace| any && refusal(namespace, &snapshot.policies).is_none()) {
        for schedule in snapshot.policies.selecting(namespace).schedules {
            let (selected, asleep) = counts.entry(&schedule.id).or_default();
            *selected += 1;
            *asleep += i64::from(Status::of(&namespace.annotations) == Some(Status::Suspended));
        }
    }
    counts
}
