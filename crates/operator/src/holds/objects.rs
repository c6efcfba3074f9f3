//! The cache of every object that can be held, by the namespace that it belongs to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use freeze_cluster::rest::is_newer;
use freeze_core::hold::{Holdable, Resource};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::context::lock;

/// How far the watches of the kinds in use have come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Coverage {
    /// Whether each has listed its objects, or is known to be absent or unreadable.
    pub full: bool,
    /// Why some of the user's recipes cannot be used.
    pub unavailable: Vec<String>,
}

#[derive(Default)]
struct Index {
    /// By home and UID.
    homes: HashMap<String, BTreeMap<String, Arc<Holdable>>>,
    /// By UID, the home of each object that lives elsewhere.
    away: HashMap<String, String>,
    /// The homes in which something that a hold looks at has changed.
    changed: BTreeSet<String>,
}

impl Index {
    fn find(&self, namespace: &str, uid: &str) -> Option<&Arc<Holdable>> {
        self.homes.get(self.away.get(uid).map_or(namespace, String::as_str))?.get(uid)
    }

    fn take(&mut self, namespace: &str, uid: &str) -> Option<Arc<Holdable>> {
        let home = self.away.remove(uid).unwrap_or_else(|| namespace.to_owned());
        let objects = self.homes.get_mut(&home)?;
        let object = objects.remove(uid);
        if objects.is_empty() {
            self.homes.remove(&home);
        }
        object
    }

    fn put(&mut self, object: Arc<Holdable>) {
        let old = self.take(&object.namespace, &object.uid);
        if old.as_ref().is_none_or(|old| !old.is_equivalent(&object)) {
            self.changed.extend(old.iter().chain([&object]).map(|object| object.home.clone()));
        }
        if object.home != object.namespace {
            self.away.insert(object.uid.clone(), object.home.clone());
        }
        self.homes.entry(object.home.clone()).or_default().insert(object.uid.clone(), object);
    }

    fn remove(&mut self, namespace: &str, uid: &str) {
        let home = self.take(namespace, uid).map(|object| object.home.clone());
        self.changed.extend(home);
    }
}

#[derive(Default)]
pub struct Objects {
    index: Mutex<Index>,
    changed: Notify,
    pub(super) coverage: watch::Sender<Coverage>,
    has_been_full: AtomicBool,
}

impl Objects {
    pub fn get(&self, namespace: &str, uid: &str) -> Option<Arc<Holdable>> {
        lock(&self.index).find(namespace, uid).cloned()
    }

    pub fn has_been_full(&self) -> bool {
        self.has_been_full.load(Ordering::Relaxed)
    }

    /// Waits until every cache is full.
    pub async fn full(&self) {
        // The sender lives as long as `self`.
        let _ = self.coverage.subscribe().wait_for(|coverage| coverage.full).await;
    }

    pub fn unavailable(&self) -> Vec<String> {
        self.coverage.borrow().unavailable.clone()
    }

    /// Signals each change of [`Self::unavailable`], among others.
    pub fn kind_changes(&self) -> watch::Receiver<impl Sized + use<>> {
        self.coverage.subscribe()
    }

    pub(super) fn set_coverage(&self, coverage: Coverage) {
        self.has_been_full.fetch_or(coverage.full, Ordering::Relaxed);
        self.coverage.send_if_modified(|current| std::mem::replace(current, coverage) != *current);
    }

    pub(super) fn of_home(&self, home: &str) -> BTreeMap<String, Arc<Holdable>> {
        lock(&self.index).homes.get(home).cloned().unwrap_or_default()
    }

    /// Waits for changes, and returns the homes in which they happened. Dropping the future loses none.
    pub(super) async fn next_changes(&self) -> BTreeSet<String> {
        loop {
            let changed = std::mem::take(&mut lock(&self.index).changed);
            if !changed.is_empty() {
                return changed;
            }
            self.changed.notified().await;
        }
    }

    /// Takes in a watch event, unless the answer to one of our own writes has overtaken it.
    pub(super) fn apply(&self, object: Holdable) {
        self.edit(|index| {
            let cached = index.find(&object.namespace, &object.uid);
            if cached.is_none_or(|cached| is_newer(&object.resource_version, &cached.resource_version)) {
                index.put(Arc::new(object));
            }
        });
    }

    /// Takes in an answer of the API server, so that the next plan does not act on what came before our own write.
    pub(super) fn refresh(&self, known: &Holdable, object: Value) {
        let Some(cached) = self.get(&known.namespace, &known.uid) else { return };
        let object = Holdable::read(&cached.resource, object);
        self.edit(|index| {
            // It may have been deleted meanwhile, and no event would remove it a second time.
            let cached = index.find(&object.namespace, &object.uid).filter(|cached| cached.resource == object.resource);
            if cached.is_some_and(|cached| is_newer(&object.resource_version, &cached.resource_version)) {
                index.put(Arc::new(object));
            }
        });
    }

    pub(super) fn remove(&self, object: &Holdable) {
        self.edit(|index| index.remove(&object.namespace, &object.uid));
    }

    /// Replaces every object of one kind.
    pub(super) fn replace(&self, resource: &Resource, objects: Vec<Holdable>) {
        let listed: BTreeSet<&str> = objects.iter().map(|object| object.uid.as_str()).collect();
        let is_gone = |cached: &&Arc<Holdable>| *cached.resource == *resource && !listed.contains(cached.uid.as_str());
        let gone: Vec<Arc<Holdable>> =
            lock(&self.index).homes.values().flat_map(BTreeMap::values).filter(is_gone).cloned().collect();
        self.edit(|index| {
            gone.iter().for_each(|object| index.remove(&object.namespace, &object.uid));
            objects.into_iter().for_each(|object| index.put(Arc::new(object)));
        });
    }

    fn edit(&self, change: impl FnOnce(&mut Index)) {
        change(&mut lock(&self.index));
        self.changed.notify_one();
    }
}
