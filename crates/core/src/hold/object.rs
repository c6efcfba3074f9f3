//! An object that can be held, cut down to the fields that holds use.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::quantity::quantity;
use super::{Field, Ledger, Recipe, Role, annotations};
use crate::Labels;
use crate::json::{strings, text};

/// The name under which the operator writes, and which it then takes out of `managedFields`.
pub const FIELD_MANAGER: &str = "freeze-operator";

/// A recipe with the place of its kind in the API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    #[serde(flatten)]
    pub recipe: Recipe,
    pub version: String,
    pub plural: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holdable {
    pub resource: Arc<Resource>,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: Labels,
    /// The namespace whose freezes and sleep hold it: its own, or the one that a GitOps object deploys into.
    pub home: String,
    /// The recipe's field, `null` if absent.
    pub value: Value,
    /// Whether the operator is still named in its `managedFields`.
    pub owned_by_us: bool,
    pub(super) annotations: Labels,
    pub(super) created: Option<Timestamp>,
    pub(super) deleting: bool,
    /// Whether a GitOps object deploys into another cluster.
    pub(super) remote: bool,
    /// How many keys of the field's path exist.
    pub(super) depth: usize,
    /// How many keys of the path lead to the outermost object that has nothing in it but the field.
    pub(super) alone_from: usize,
    /// Of `spec` and the labels without the field: a write that leaves this alone is a bare revert.
    pub(super) fingerprint: u64,
    /// Of the pod template without the field.
    pub(super) template: Option<u64>,
    /// The group and kind of its controller.
    pub(super) owner: Option<(String, String)>,
    /// The kind and name of what a ScaledObject scales.
    pub(super) scale_target: Option<(String, String)>,
    /// Whether a StatefulSet's volumes go when it is scaled down.
    pub(super) loses_volumes: bool,
    pub(super) ready: bool,
    /// Whether its pods are gone.
    pub(super) drained: bool,
    /// Cores and bytes that one pod requests.
    pub(super) requests: (f64, f64),
}

impl Holdable {
    /// Reads whatever is there: a field that is missing or of another type counts as absent.
    pub fn read(resource: &Arc<Resource>, mut object: Value) -> Self {
        let (role, field) = (resource.recipe.role(), &resource.recipe.field);
        let path = field.walk(&object);
        let depth = path.len();
        let value = path.last().filter(|_| depth == field.0.len()).map_or(Value::Null, |value| (*value).clone());
        let lone_parents = path.iter().rev().skip(1).take_while(|v| v.as_object().is_some_and(|map| map.len() == 1));
        let alone_from = depth - lone_parents.count();
        let (ready, drained) = progress(role, &object);
        let labels = strings(&object["metadata"]["labels"], |_| true);
        Field::remove(&field.0, &mut object);

        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let namespace = text(&metadata["namespace"]);
        let (home, remote) = destination(role, spec);
        let controller = items(&metadata["ownerReferences"]).find(|owner| owner["controller"] == true);
        let target = &spec["scaleTargetRef"];
        let request = |name: &str| -> f64 {
            items(&spec["template"]["spec"]["containers"]).map(|c| quantity(&c["resources"]["requests"][name])).sum()
        };
        Self {
            resource: Arc::clone(resource),
            home: home.map_or_else(|| namespace.clone(), str::to_owned),
            namespace,
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            labels,
            value,
            owned_by_us: items(&metadata["managedFields"]).any(|entry| entry["manager"] == FIELD_MANAGER),
            annotations: strings(&metadata["annotations"], annotations::matters),
            created: metadata["creationTimestamp"].as_str().and_then(|time| time.parse().ok()),
            deleting: !metadata["deletionTimestamp"].is_null(),
            remote,
            depth,
            alone_from,
            fingerprint: hash(spec) ^ hash(&metadata["labels"]),
            template: spec.get("template").or_else(|| spec.pointer("/jobTemplate/spec/template")).map(hash),
            owner: controller.map(|owner| {
                let group =
                    owner["apiVersion"].as_str().and_then(|version| version.split_once('/')).unwrap_or_default().0;
                (group.to_owned(), text(&owner["kind"]))
            }),
            scale_target: (role == Role::Scaler)
                .then(|| (target["kind"].as_str().unwrap_or("Deployment").to_owned(), text(&target["name"]))),
            loses_volumes: spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete",
            ready,
            drained,
            requests: (request("cpu"), request("memory")),
        }
    }

    pub fn role(&self) -> Role {
        self.resource.recipe.role()
    }

    /// Whether the field has the held value, whoever set it.
    pub fn is_held(&self) -> bool {
        self.value == self.resource.recipe.value
    }

    /// Whether holding it would stop nothing. Argo CD can also switch automated sync off with `enabled: false`.
    pub(super) fn is_still(&self) -> bool {
        self.is_held() || (self.role() == Role::ArgoCd && self.value["enabled"] == false)
    }

    /// A setting that users may give as an annotation or as a label.
    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).or_else(|| self.labels.get(key)).map(|value| value.trim())
    }

    /// Whether the two differ in nothing that a hold looks at.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        *self == Self { resource_version: self.resource_version.clone(), ..other.clone() }
    }
}

impl fmt::Display for Holdable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.resource.recipe.kind, self.namespace, self.name)
    }
}

/// What sleep has given back to the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Released {
    pub replicas: i64,
    pub cpu_cores: f64,
    pub memory_bytes: f64,
}

pub fn released(objects: &[Arc<Holdable>], ledger: &Ledger) -> Released {
    let mut total = Released::default();
    for object in objects.iter().filter(|object| object.role() == Role::Replicas && object.is_held()) {
        let replicas = ledger.get(&object.uid).map_or(0, |entry| entry.original.as_i64().unwrap_or(1));
        total.replicas = total.replicas.saturating_add(replicas);
        total.cpu_cores += replicas as f64 * object.requests.0;
        total.memory_bytes += replicas as f64 * object.requests.1;
    }
    total
}

/// The namespace that a GitOps object deploys into, if it names one, and whether that is in another cluster.
fn destination(role: Role, spec: &Value) -> (Option<&str>, bool) {
    let (namespace, remote) = match role {
        Role::ArgoCd => {
            let destination = &spec["destination"];
            let server = destination["server"].as_str().unwrap_or_default().trim_end_matches('/');
            let server = server.trim_end_matches(":443").trim_end_matches(".cluster.local");
            let here = server == "https://kubernetes.default.svc" || destination["name"] == "in-cluster";
            let namespace = destination["namespace"].as_str();
            (namespace, !here || namespace.is_none_or(str::is_empty))
        }
        Role::Flux => (spec["targetNamespace"].as_str(), !spec["kubeConfig"].is_null()),
        _ => (None, false),
    };
    (namespace.filter(|namespace| !namespace.is_empty() && !remote), remote)
}

/// Whether it is ready, and whether its pods are gone.
fn progress(role: Role, object: &Value) -> (bool, bool) {
    let status = &object["status"];
    let count = |name: &str| status[name].as_i64().unwrap_or(0);
    let generation = object["metadata"]["generation"].as_i64().unwrap_or(0);
    let observed = status["observedGeneration"].as_i64();
    let current = observed.is_none_or(|observed| observed >= generation);
    match role {
        Role::Replicas => {
            let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
            (wanted == 0 || (current && count("readyReplicas") >= wanted), count("replicas") == 0)
        }
        Role::DaemonSet => {
            let ready = observed.is_some() && current && count("numberReady") >= count("desiredNumberScheduled");
            (ready, count("currentNumberScheduled") + count("numberMisscheduled") == 0)
        }
        Role::Other => {
            let condition = items(&status["conditions"]).find(|condition| condition["type"] == "Ready");
            (condition.is_none_or(|condition| condition["status"] == "True"), true)
        }
        Role::CronJob | Role::Scaler | Role::ArgoCd | Role::Flux => (true, true),
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// FNV-1a, because the ledger stores the result and so it must be the same in every release.
fn hash(value: &Value) -> u64 {
    let bytes = |bytes: &[u8], state: u64| {
        bytes.iter().fold(state, |state, byte| (state ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
    };
    const START: u64 = 0xcbf2_9ce4_8422_2325;
    match value {
        // A sum, so that the order of keys does not matter.
        Value::Object(map) => {
            let entries =
                map.iter().map(|(key, value)| bytes(&hash(value).to_le_bytes(), bytes(key.as_bytes(), START)));
            entries.fold(START, u64::wrapping_add)
        }
        Value::Array(items) => items.iter().fold(START, |state, item| bytes(&hash(item).to_le_bytes(), state)),
        Value::String(text) => bytes(text.as_bytes(), START),
        other => bytes(other.to_string().as_bytes(), !START),
    }
}
