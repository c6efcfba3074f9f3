//! Keeps a [`Snapshot`] current by watching the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use freeze_core::PolicyKind;
use kube::Client;
use tokio::sync::{mpsc, watch};

use crate::rest::Collection;
use crate::watch::{Update, follow};
use crate::{KnownNamespace, Snapshot, Stored};

/// How long a snapshot is trusted while one of its watches is failing.
const STALE_AFTER: Duration = Duration::from_secs(30);

/// How long a CRD whose objects were not seen to go must be missing before they count as gone.
const GONE_AFTER: Duration = Duration::from_secs(10);

struct Published {
    snapshot: Arc<Snapshot>,
    failing_since: Option<Instant>,
}

pub struct Cache {
    published: ArcSwapOption<Published>,
    changed: watch::Sender<()>,
    is_compact: bool,
}

enum Message {
    Policy(PolicyKind, Update<Stored>),
    Namespace(Update<KnownNamespace>),
}

impl Default for Cache {
    fn default() -> Self {
        Self { published: ArcSwapOption::empty(), changed: watch::Sender::new(()), is_compact: false }
    }
}

impl Cache {
    /// One that keeps each status as text, for a program that runs for long and seldom reads them.
    pub fn compact() -> Self {
        Self { is_compact: true, ..Self::default() }
    }

    /// The latest snapshot, read without a lock. `None` until every watch has listed, and when one has been failing
    /// for so long that a freeze could have been missed.
    pub fn current(&self) -> Option<Arc<Snapshot>> {
        let published = self.published.load();
        let published = published.as_ref()?;
        let fresh = published.failing_since.is_none_or(|since| since.elapsed() < STALE_AFTER);
        fresh.then(|| Arc::clone(&published.snapshot))
    }

    /// Waits until there is a current snapshot.
    pub async fn ready(&self) -> Arc<Snapshot> {
        let mut changes = self.subscribe();
        loop {
            if let Some(snapshot) = self.current() {
                return snapshot;
            }
            // The sender lives as long as `self`.
            let _ = changes.changed().await;
        }
    }

    /// Signals each new snapshot.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Watches for ever.
    pub async fn run(&self, client: &Client, operator_namespace: Option<&str>) {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let send = |message: Message| drop(sender.send(message));
        let send = &send;
        let policies = PolicyKind::ALL.map(|kind| async move {
            let keep = if self.is_compact { Stored::compact } else { std::convert::identity };
            let read = |object| keep(Stored::read(kind, &object));
            follow(client, &Collection::policies(kind), read, |update| send(Message::Policy(kind, update))).await;
        });
        let namespaces = [Collection::namespaces().metadata_only()];
        let namespaces = follow(
            client,
            &namespaces,
            |object| KnownNamespace::read(&object),
            |update| send(Message::Namespace(update)),
        );
        let publish = async {
            let mut state = State { reindex: true, ..State::default() };
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, 4096).await > 0 {
                batch.drain(..).for_each(|message| state.apply(message));
                if state.listed.len() > PolicyKind::ALL.len() {
                    if std::mem::take(&mut state.reindex) {
                        state.snapshot.index(operator_namespace);
                    }
                    let (snapshot, failing_since) =
                        (Arc::new(state.snapshot.clone()), state.failing.values().min().copied());
                    self.published.store(Some(Arc::new(Published { snapshot, failing_since })));
                    self.changed.send_replace(());
                }
            }
        };
        tokio::join!(futures::future::join_all(policies), namespaces, publish);
    }
}

#[derive(Default)]
struct State {
    snapshot: Snapshot,
    /// By resource name.
    listed: BTreeSet<&'static str>,
    failing: BTreeMap<&'static str, Instant>,
    /// Whether a spec has changed. Most updates are only of status.
    reindex: bool,
}

impl State {
    fn apply(&mut self, message: Message) {
        match message {
            // Without its CRD a kind has no objects, which is knowledge and not the lack of it. But a change of versions
            // can hide a CRD for a moment, and that must not lift every freeze.
            Message::Policy(kind, Update::Failed { code: Some(404), .. })
                if !self.listed.contains(kind.plural())
                    || self.failing.get(kind.plural()).is_some_and(|since| since.elapsed() > GONE_AFTER)
                    || self.snapshot.stored.keys().all(|id| id.kind != kind) =>
            {
                self.apply_policy(kind, Update::Replace(Vec::new()));
            }
            Message::Policy(kind, update) => self.apply_policy(kind, update),
            Message::Namespace(update) => self.apply_namespace(update),
        }
    }

    fn apply_policy(&mut self, kind: PolicyKind, update: Update<Stored>) {
        if !self.note_health(kind.plural(), &update) {
            return;
        }
        let all = Arc::make_mut(&mut self.snapshot.stored);
        match update {
            Update::Replace(objects) => {
                all.retain(|id, _| id.kind != kind);
                all.extend(objects.into_iter().map(|stored| (stored.parsed.id.clone(), Arc::new(stored))));
                self.reindex = true;
            }
            Update::Apply(mut stored) => {
                match all.get(&stored.parsed.id).filter(|old| old.parsed == stored.parsed) {
                    Some(old) => stored.parsed = Arc::clone(&old.parsed),
                    None => self.reindex = true,
                }
                all.insert(stored.parsed.id.clone(), Arc::new(stored));
            }
            Update::Delete(stored) => self.reindex |= all.remove(&stored.parsed.id).is_some(),
            Update::Following | Update::Failed { .. } => {}
        }
    }

    fn apply_namespace(&mut self, update: Update<KnownNamespace>) {
        if !self.note_health("namespaces", &update) {
            return;
        }
        let all = Arc::make_mut(&mut self.snapshot.namespaces);
        let entry = |known: KnownNamespace| (known.namespace.name.clone(), Arc::new(known));
        match update {
            Update::Replace(objects) => *all = objects.into_iter().map(entry).collect(),
            Update::Apply(known) => all.extend([entry(known)]),
            Update::Delete(known) => drop(all.remove(&known.namespace.name)),
            Update::Following | Update::Failed { .. } => {}
        }
    }

    /// Returns whether the update carries objects.
    fn note_health<T>(&mut self, resource: &'static str, update: &Update<T>) -> bool {
        if let Update::Failed { message, .. } = update {
            self.failing.entry(resource).or_insert_with(|| {
                tracing::warn!(resource, error = message, "the watch is failing");
                Instant::now()
            });
            return false;
        }
        if self.failing.remove(resource).is_some() {
            tracing::info!(resource, "the watch is back");
        }
        self.listed.insert(resource);
        !matches!(update, Update::Following)
    }
}
