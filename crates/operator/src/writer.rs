//! The only way in which controllers write, so that none writes once the Lease may have passed to another replica.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use freeze_cluster::rest::{self, MERGE_PATCH, refusal_code};
use freeze_core::hold::FIELD_MANAGER;
use http::Method;
use kube::{Client, Error};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::context::lock;

/// Requests in flight, over all namespaces. Waiting ones are served in order.
const IN_FLIGHT: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(45);
pub const JSON_PATCH: &str = "application/json-patch+json";

/// The moment until which this replica is sure that it leads.
#[derive(Clone)]
pub struct Fence(Arc<Mutex<Instant>>);

impl Fence {
    pub fn new(until: Instant) -> Self {
        Self(Arc::new(Mutex::new(until)))
    }

    pub fn until(&self) -> Instant {
        *lock(&self.0)
    }

    pub fn set(&self, until: Instant) {
        *lock(&self.0) = until;
    }
}

pub struct Writer {
    client: Client,
    fence: Fence,
    slots: Semaphore,
}

impl Writer {
    pub fn new(client: Client, fence: Fence) -> Self {
        Self { client, fence, slots: Semaphore::new(IN_FLIGHT) }
    }

    pub async fn get(&self, path: &str) -> Result<Option<Value>, Error> {
        self.in_turn(rest::get(&self.client, path)).await
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value, Error> {
        self.send(Method::POST, collection, "application/json", object).await
    }

    /// A merge patch that applies only to this version of the object.
    pub async fn patch(&self, path: &str, resource_version: &str, mut patch: Value) -> Result<Value, Error> {
        if let Some(patch) = patch.as_object_mut()
            && let Some(metadata) = patch.entry("metadata").or_insert_with(|| json!({})).as_object_mut()
        {
            metadata.insert("resourceVersion".to_owned(), resource_version.into());
        }
        self.patch_any_version(path, &patch).await
    }

    pub async fn patch_any_version(&self, path: &str, patch: &Value) -> Result<Value, Error> {
        self.send(Method::PATCH, path, MERGE_PATCH, patch).await
    }

    /// Replaces the whole status of this version of the object.
    pub async fn set_status(&self, path: &str, resource_version: &str, status: &Value) -> Result<Value, Error> {
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        self.send(Method::PATCH, &format!("{path}/status"), JSON_PATCH, &patch).await
    }

    pub async fn delete(&self, path: &str, resource_version: &str) -> Result<(), Error> {
        let options = json!({"preconditions": {"resourceVersion": resource_version}});
        self.send(Method::DELETE, path, "application/json", &options).await.map(drop)
    }

    /// Takes the operator out of `object`'s `managedFields`, so that nobody's next apply conflicts with it.
    /// Returns the object, if it is no longer the given one.
    pub async fn disown(&self, path: &str, object: &Value) -> Result<Option<Value>, Error> {
        let (mut newer, mut tries) = (None, 0);
        while let Some(patch) = disowning(newer.as_ref().unwrap_or(object)) {
            tries += 1;
            newer = match self.send(Method::PATCH, path, JSON_PATCH, &patch).await {
                // Someone's write has moved our entry in the list.
                Err(error) if refusal_code(&error) == Some(422) && tries < 5 => {
                    Some(self.get(path).await?.ok_or(error)?)
                }
                answer => return answer.map(Some),
            };
        }
        Ok(newer)
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value, Error> {
        let path = format!("{path}?fieldManager={FIELD_MANAGER}");
        let mut request = std::pin::pin!(rest::send(&self.client, method, &path, content_type, body));
        // Checked at every poll, as a process may be paused anywhere, and the client retries by itself.
        let fenced = std::future::poll_fn(|cx| {
            if Instant::now() >= self.fence.until() {
                return std::task::Poll::Ready(Err(Error::Service("this replica no longer leads".into())));
            }
            request.as_mut().poll(cx)
        });
        self.in_turn(fenced).await
    }

    async fn in_turn<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let _slot = self.slots.acquire().await;
        tokio::time::timeout(TIMEOUT, request).await.unwrap_or_else(|elapsed| Err(Error::Service(elapsed.into())))
    }
}

/// The JSON patch that removes our `managedFields` entries. It tests each entry rather than the `resourceVersion`,
/// because the object's own controller answers every write of ours with one of its own.
pub fn disowning(object: &Value) -> Option<Value> {
    let entries = object["metadata"]["managedFields"].as_array()?;
    let ours = entries.iter().enumerate().rev().filter(|(_, entry)| entry["manager"] == FIELD_MANAGER);
    let mut operations = Vec::new();
    for (position, _) in ours {
        let path = format!("/metadata/managedFields/{position}");
        operations.push(json!({"op": "test", "path": format!("{path}/manager"), "value": FIELD_MANAGER}));
        operations.push(json!({"op": "remove", "path": path}));
    }
    if !entries.is_empty() && operations.len() == 2 * entries.len() {
        // To the API server an empty list means "unchanged", and a list of one empty entry means "none".
        operations.push(json!({"op": "add", "path": "/metadata/managedFields/-", "value": {}}));
    }
    (!operations.is_empty()).then(|| operations.into())
}
