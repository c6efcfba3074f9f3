//! An immutable picture of a cluster's policies and namespaces.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use freeze_api::Parsed;
use freeze_core::json::strings;
use freeze_core::sleep::is_sleep_annotation;
use freeze_core::{Namespace, Policies, PolicyId, PolicyKind};
use kube::{Client, Error};
use serde_json::Value;

use crate::lookup::labels_of;
use crate::rest::{Collection, text};
use crate::watch::list_any;

/// A custom resource as the API server has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub parsed: Arc<Parsed>,
    /// The API version in which it was read, without the group.
    pub version: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    /// In a [compact](crate::Cache::compact) cache, its JSON as a string. [`Self::status`] reads both forms.
    pub status: Value,
}

impl Stored {
    pub fn read(kind: PolicyKind, object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            parsed: Arc::new(freeze_api::parse(kind, object)),
            version: text(&object["apiVersion"]).rsplit('/').next().unwrap_or_default().to_owned(),
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            status: object["status"].clone(),
        }
    }

    /// As text, a status takes a sixth of the memory.
    pub(crate) fn compact(self) -> Self {
        Self { status: self.status.to_string().as_str().into(), ..self }
    }

    pub fn status(&self) -> Cow<'_, Value> {
        let unpacked = self.status.as_str().and_then(|json| serde_json::from_str(json).ok());
        unpacked.map_or(Cow::Borrowed(&self.status), Cow::Owned)
    }

    pub fn path(&self) -> String {
        self.path_in(&self.version)
    }

    pub fn path_in(&self, version: &str) -> String {
        let PolicyId { kind, namespace, name } = &self.parsed.id;
        Collection::new(freeze_api::GROUP, version, kind.plural()).within(namespace).item(name)
    }
}

/// A namespace as the API server has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownNamespace {
    pub namespace: Namespace,
    pub uid: String,
    pub resource_version: String,
}

impl KnownNamespace {
    pub fn read(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            namespace: Namespace {
                annotations: strings(&metadata["annotations"], is_sleep_annotation),
                terminating: !metadata["deletionTimestamp"].is_null(),
                ..Namespace::new(&text(&metadata["name"]), labels_of(object))
            },
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
        }
    }
}

/// Each part is shared with the next snapshot until it changes, so `Arc::ptr_eq` tells whether it did.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub policies: Arc<Policies>,
    /// Every custom resource, the invalid ones too.
    pub stored: Arc<BTreeMap<PolicyId, Arc<Stored>>>,
    pub namespaces: Arc<BTreeMap<String, Arc<KnownNamespace>>>,
}

impl Snapshot {
    /// Of several objects with one identity, the last counts.
    pub fn new(stored: Vec<Stored>, namespaces: Vec<KnownNamespace>, operator_namespace: Option<&str>) -> Self {
        let stored = stored.into_iter().map(|stored| (stored.parsed.id.clone(), Arc::new(stored)));
        let namespaces = namespaces.into_iter().map(|known| (known.namespace.name.clone(), Arc::new(known)));
        let mut snapshot =
            Self { stored: Arc::new(stored.collect()), namespaces: Arc::new(namespaces.collect()), ..Self::default() };
        snapshot.index(operator_namespace);
        snapshot
    }

    /// Every object of one of our kinds in the cluster, in whichever version it serves.
    pub async fn list(client: &Client, kind: PolicyKind) -> Result<Vec<Stored>, Error> {
        Ok(list_any(client, &Collection::policies(kind), |object| Stored::read(kind, &object)).await?.1)
    }

    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get(name).map(|known| &known.namespace)
    }

    pub(crate) fn index(&mut self, operator_namespace: Option<&str>) {
        let policies = self.stored.values().filter_map(|stored| stored.parsed.policy.clone());
        self.policies = Arc::new(Policies::new(policies, operator_namespace));
    }
}
