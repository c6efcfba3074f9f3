//! One pass over one namespace: gather, plan, write, and plan again until nothing is left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use freeze_cluster::rest::{Collection, describe, is_newer, refusal_code};
use freeze_cluster::{KnownNamespace, Snapshot};
use freeze_core::hold::{Effect, Facts, Holdable, Memory, Role, Step, plan, recipes, released};
use freeze_core::sleep::{Intent, Tick};
use freeze_core::{Labels, Namespace};
use futures::StreamExt;
use jiff::Timestamp;
use kube::Error;
use serde_json::Value;

use super::apply::{Outcome, apply, find};
use super::clock::set_status;
use super::ledger::{Changes, StoredLedger};
use super::report::{self, Trouble};
use crate::context::{Context, backoff};
use crate::metrics::HoldTotals;
use crate::writer::Writer;

/// Writes in flight for one namespace. It is below the writer's bound, so that a large one leaves room.
const IN_FLIGHT: usize = 24;
/// A pass that needs more rounds is chasing something that keeps changing, and goes on after a pause.
const MOST_ROUNDS: usize = 64;

/// What the leader keeps of one namespace between passes.
#[derive(Default)]
pub(super) struct State {
    pub ledger: StoredLedger,
    /// The answer to our last write of the Namespace, which the watch may not have brought yet.
    pub written: Option<Arc<KnownNamespace>>,
    memory: Memory,
    reported: BTreeSet<String>,
    /// Passes that have failed in a row.
    failures: u32,
}

impl State {
    pub fn with_ledger(ledger: StoredLedger) -> Self {
        Self { ledger, ..Self::default() }
    }
}

#[derive(Default)]
pub(super) struct Summary {
    /// When to run again if nothing changes.
    pub again: Option<Timestamp>,
    /// Whether a write failed, so that work is left.
    pub failed: bool,
    pub troubles: Vec<Trouble>,
}

pub(super) struct Pass<'a> {
    pub context: &'a Context,
    pub writer: &'a Writer,
    pub name: &'a str,
    pub state: &'a mut State,
    /// Whether every hold is to be undone.
    pub releasing: bool,
    /// Objects in the ledger that the cache does not have as the ledger describes them.
    fetched: BTreeMap<String, Arc<Holdable>>,
    failed: BTreeSet<String>,
    summary: Summary,
}

pub(super) async fn run(context: &Context, writer: &Writer, name: &str, state: &mut State, releasing: bool) -> Summary {
    let started = Instant::now();
    let (fetched, failed, summary) = Default::default();
    let mut pass = Pass { context, writer, name, state, releasing, fetched, failed, summary };
    let mut finished = false;
    for _ in 0..MOST_ROUNDS {
        match pass.round().await {
            Ok(true) => finished = true,
            Ok(false) => continue,
            // The watch is about to bring whatever we were behind.
            Err(error) if refusal_code(&error) == Some(409) => {}
            Err(error) => pass.fail_namespace(&error),
        }
        break;
    }
    let Pass { mut summary, failed, .. } = pass;
    summary.failed = !finished || !failed.is_empty();
    if summary.failed {
        summary.again = summary.again.into_iter().chain([Timestamp::now() + backoff(state.failures)]).min();
    }
    state.failures = if summary.failed { state.failures + 1 } else { 0 };
    if finished || !summary.troubles.is_empty() {
        report::troubles(context, writer, &summary.troubles, &mut state.reported).await;
    }
    context.metrics.reconciled("Hold", started.elapsed());
    summary
}

impl Pass<'_> {
    /// Returns whether there was nothing left to do.
    async fn round(&mut self) -> Result<bool, Error> {
        self.context.objects.full().await;
        let snapshot = self.context.cache.ready().await;
        self.state.ledger.confirm(self.context, self.writer, self.name).await?;
        let Some(known) = self.namespace(&snapshot).await? else { return Ok(true) };
        let (namespace, policies) = (&known.namespace, &*snapshot.policies);
        let mut objects = self.objects().await?;
        let now = Timestamp::now();

        let tick = if namespace.terminating {
            objects.retain(|object| self.state.ledger.entries.contains_key(&object.uid));
            Tick { intent: Intent::awake(), ..Tick::default() }
        } else {
            let Some(tick) = self.keep_time(&known, policies, &objects, now).await? else { return Ok(false) };
            tick
        };
        let holds = !self.releasing && !namespace.terminating;
        let recipes = if holds { recipes(policies.config(), self.context.sleep_enabled) } else { Vec::new() };
        let (ledger, failed) = (&self.state.ledger.entries, &self.failed);
        let facts = Facts {
            namespace,
            policies,
            recipes: &recipes,
            intent: &tick.intent,
            objects: &objects,
            ledger,
            failed,
            now,
        };
        let plan = plan(&facts, &mut self.state.memory);

        // The status goes beside the first writes rather than ahead of them, so that it delays none.
        let (context, writer, finished) = (self.context, self.writer, plan.steps.is_empty());
        let status = match plan.status {
            _ if namespace.terminating => None,
            _ if self.releasing => finished.then_some(None),
            status => status.filter(|_| tick.takes_part).map(Some),
        };
        let write_status = async {
            let Some(status) = status else { return Ok(None) };
            set_status(context, writer, &known, status).await
        };
        let (executed, written) = tokio::join!(self.execute(plan.steps), write_status);
        if let Ok(Some(written)) = &written {
            self.state.written = Some(Arc::new(written.clone()));
        }
        executed?;
        if finished {
            written?;
            let troubles = &mut self.summary.troubles;
            troubles.extend(tick.problems.iter().map(|cause| Trouble::annotation(&known, cause)));
            troubles.extend(plan.notices.into_iter().map(|notice| Trouble::of(notice, &known)));
            self.summary.again = plan.recheck.into_iter().chain(tick.next.map(|edge| edge.at)).min();
            let ledger = &self.state.ledger.entries;
            let troubled = troubles.iter().filter(|trouble| trouble.is_failure).count();
            context.metrics.set_holds(
                self.name,
                HoldTotals { held: ledger.len(), troubled, released: released(&objects, ledger) },
            );
        }
        Ok(finished)
    }

    /// The newest known state of the namespace. One that is gone counts as terminating while it has a ledger.
    async fn namespace(&mut self, snapshot: &Snapshot) -> Result<Option<Arc<KnownNamespace>>, Error> {
        if let Some(cached) = snapshot.namespaces.get(self.name) {
            self.state.written.take_if(|written| !is_newer(&written.resource_version, &cached.resource_version));
            return Ok(Some(Arc::clone(self.state.written.as_ref().unwrap_or(cached))));
        }
        if self.state.ledger.entries.is_empty() {
            self.context.metrics.set_holds(self.name, HoldTotals::default());
            return Ok(None);
        }
        let gone = || KnownNamespace {
            namespace: Namespace { terminating: true, ..Namespace::new(self.name, Labels::new()) },
            uid: String::new(),
            resource_version: String::new(),
        };
        let live = self.writer.get(&Collection::namespaces().item(self.name)).await?;
        Ok(Some(Arc::new(live.as_ref().map_or_else(gone, KnownNamespace::read))))
    }

    /// Every object that belongs here, and every one that the ledger names. Entries of deleted objects are dropped.
    async fn objects(&mut self) -> Result<Vec<Arc<Holdable>>, Error> {
        let mut objects = self.context.objects.of_home(self.name);
        let entries = &self.state.ledger.entries;
        let is_cached = |uid: &str| {
            objects.get(uid).zip(entries.get(uid)).is_some_and(|(o, e)| o.resource.recipe == e.resource.recipe)
        };
        self.fetched.retain(|uid, _| entries.contains_key(uid) && !is_cached(uid));
        let missing = entries
            .iter()
            .filter(|(uid, _)| !is_cached(uid) && !self.fetched.contains_key(*uid) && !self.failed.contains(*uid));
        let fetches = missing.map(async |(uid, entry)| {
            let mut entry = entry.clone();
            let answer = find(self.context, self.writer, uid, &mut entry).await;
            (uid.clone(), entry, answer)
        });
        let answers: Vec<_> = futures::stream::iter(fetches).buffer_unordered(IN_FLIGHT).collect().await;

        let mut gone = Changes::new();
        for (uid, entry, answer) in answers {
            let read = |object: Value| Holdable::read(&Arc::new(entry.resource.clone()), object);
            match answer {
                Ok(Some(object)) => drop(self.fetched.insert(uid, Arc::new(read(object)))),
                Ok(None) => drop(gone.insert(uid, None)),
                Err(error) => {
                    let metadata =
                        serde_json::json!({"metadata": {"namespace": entry.namespace, "name": entry.name, "uid": uid}});
                    self.fail(&read(metadata), &describe(&error));
                }
            }
        }
        self.record(gone).await?;
        objects.extend(self.fetched.clone());
        Ok(objects.into_values().collect())
    }

    pub async fn record(&mut self, changes: Changes) -> Result<(), Error> {
        self.state.ledger.change(self.context, self.writer, self.name, changes).await
    }

    /// Writes the ledger, then the objects, and only then forgets what is restored.
    async fn execute(&mut self, steps: Vec<Step>) -> Result<(), Error> {
        let entry_of =
            |step: &Step| (step.object.uid.clone(), self.state.ledger.entries.get(&step.object.uid).cloned());
        let mut before: Changes = steps.iter().map(entry_of).collect();
        let ahead =
            steps.iter().filter(|step| step.entry.is_some()).map(|step| (step.object.uid.clone(), step.entry.clone()));
        self.record(ahead.collect()).await?;

        // KEDA would overrule a change to its target, so a ScaledObject goes first in both directions.
        let (scalers, others): (Vec<Step>, Vec<Step>) =
            steps.into_iter().partition(|step| step.object.role() == Role::Scaler);
        let mut after = Changes::new();
        for steps in [scalers, others] {
            let writer = self.writer;
            let writes = steps.into_iter().map(async |step| (apply(writer, &step).await, step));
            let mut outcomes = futures::stream::iter(writes).buffer_unordered(IN_FLIGHT);
            while let Some((outcome, step)) = outcomes.next().await {
                let (uid, before) = (step.object.uid.clone(), before.remove(&step.object.uid).flatten());
                // A change that did not happen must not stay recorded: its owner may have set the held value meanwhile.
                let undo =
                    !step.has_scaler && matches!(outcome, Outcome::Outdated(_) | Outcome::Failed { refused: true, .. });
                match outcome {
                    Outcome::Done(object) => {
                        report::step(self.context, &step, before.as_ref());
                        if step.patch.is_some() && step.entry.is_some() && step.effect != Effect::Restore {
                            self.state.memory.note_held(&step.object);
                        }
                        after.insert(uid.clone(), step.entry);
                        self.refresh(&step.object, object);
                    }
                    Outcome::Outdated(object) => self.refresh(&step.object, object),
                    Outcome::Gone => {
                        self.context.objects.remove(&step.object);
                        after.insert(uid.clone(), None);
                    }
                    Outcome::Failed { cause, .. } => self.fail(&step.object, &cause),
                }
                after.extend(undo.then_some((uid, before)));
            }
        }
        self.record(after).await
    }

    fn refresh(&mut self, known: &Holdable, object: Value) {
        if let Some(fetched) = self.fetched.get_mut(&known.uid) {
            *fetched = Arc::new(Holdable::read(&known.resource, object.clone()));
        }
        self.context.objects.refresh(known, object);
    }

    fn fail(&mut self, object: &Holdable, cause: &str) {
        self.failed.insert(object.uid.clone());
        self.summary.troubles.push(Trouble::failure(object, &format!("{object} cannot be held or restored"), cause));
    }

    fn fail_namespace(&mut self, error: &Error) {
        let what = format!("The holds of namespace {} cannot be written", self.name);
        match self.context.cache.current().and_then(|snapshot| snapshot.namespaces.get(self.name).cloned()) {
            Some(known) => self.summary.troubles.push(Trouble::failure(&*known, &what, &describe(error))),
            None => tracing::warn!(error = describe(error), "{what}"),
        }
    }
}
