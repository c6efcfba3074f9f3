//! The sleep annotations of one Namespace: applies what its clock says, and writes its status.

use std::sync::Arc;

use freeze_cluster::KnownNamespace;
use freeze_cluster::rest::Collection;
use freeze_core::Policies;
use freeze_core::hold::{Holdable, has_new_template, take_over};
use freeze_core::sleep::{self, Intent, Patch, SLEEP_CLOCK, SLEEP_STATUS, State, Status, Tick, Wish};
use freeze_core::time::shift;
use jiff::Timestamp;
use kube::Error;
use serde_json::json;

use super::pass::Pass;
use super::report;
use crate::context::Context;
use crate::writer::Writer;

impl Pass<'_> {
    /// Writes what the clock says, and wakes the namespace for a deploy. `None` if that changed the namespace.
    pub(super) async fn keep_time(
        &mut self,
        known: &KnownNamespace,
        policies: &Policies,
        objects: &[Arc<Holdable>],
        now: Timestamp,
    ) -> Result<Option<Tick>, Error> {
        let namespace = &known.namespace;
        let tick = sleep::tick(namespace, policies, now);
        if self.releasing || !self.context.sleep_enabled {
            return Ok(Some(Tick { intent: Intent { state: Some(State::Running), ..tick.intent }, ..Tick::default() }));
        }
        let asleep = tick.intent.state == Some(State::Suspended);
        if tick.take_over {
            let adopted = take_over(objects, &self.state.ledger.entries, asleep);
            self.record(adopted.into_iter().map(|(uid, entry)| (uid, Some(entry))).collect()).await?;
        }
        if !tick.patch.is_empty() {
            self.annotate(known, &tick.patch).await?;
            if let Some(edge) = tick.applied {
                let reason = if edge.state == State::Running { "WakeScheduled" } else { "SleepScheduled" };
                report::namespace_event(
                    self.context,
                    known,
                    reason,
                    &format!("is set to {} by {}", edge.state, edge.source),
                );
            }
            return Ok(None);
        }

        // Until it has gone to sleep, a running workload with no entry is one whose turn has not come.
        let since = tick.since.filter(|_| Status::of(&namespace.annotations) == Some(Status::Suspended));
        let deployed = || has_new_template(objects, &self.state.ledger.entries, since);
        let Some(duration) = tick.wake_on_deploy.filter(|_| asleep && deployed()) else { return Ok(Some(tick)) };
        let until = shift(now, duration);
        let until = Timestamp::from_second(until.as_second() + 1).unwrap_or(until);
        self.annotate(known, &sleep::request(namespace, policies, Wish::WakeUntil(until), now)).await?;
        report::namespace_event(self.context, known, "WokenByDeploy", &format!("is woken by a deploy until {until}"));
        Ok(None)
    }

    async fn annotate(&mut self, known: &KnownNamespace, patch: &Patch) -> Result<(), Error> {
        let path = Collection::namespaces().item(self.name);
        let mut written =
            self.writer.patch(&path, &known.resource_version, json!({"metadata": {"annotations": patch}})).await?;
        // The other annotations are the user's too, whose next apply must not conflict with us.
        if patch.keys().any(|key| key != SLEEP_CLOCK) {
            written = self.writer.disown(&path, &written).await.ok().flatten().unwrap_or(written);
        }
        self.state.written = Some(Arc::new(KnownNamespace::read(&written)));
        Ok(())
    }
}

/// Sets or removes the status annotation. Returns the namespace if it had to be written.
pub(super) async fn set_status(
    context: &Context,
    writer: &Writer,
    known: &KnownNamespace,
    status: Option<Status>,
) -> Result<Option<KnownNamespace>, Error> {
    let annotations = &known.namespace.annotations;
    if annotations.get(SLEEP_STATUS).map(String::as_str) == status.map(Status::name) {
        return Ok(None);
    }
    let patch = json!({"metadata": {"annotations": {SLEEP_STATUS: status.map(Status::name)}}});
    let written =
        writer.patch(&Collection::namespaces().item(&known.namespace.name), &known.resource_version, patch).await?;
    if let Some(status) = status {
        report::status(context, known, Status::of(annotations), status);
    }
    Ok(Some(KnownNamespace::read(&written)))
}
