//! Our own API versions: answers conversion reviews, and keeps the CRDs' `caBundle` current.
//!
//! Both happen on every replica, with no Lease and before any cache is full. With objects stored in two versions no
//! cache can fill until they do.

use std::collections::BTreeMap;
use std::sync::Mutex;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use freeze_cluster::rest::{self, Collection, MERGE_PATCH, describe, refusal_code, text};
use freeze_cluster::watch::follow_part;
use freeze_core::PolicyKind;
use freeze_core::hold::FIELD_MANAGER;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use jiff::Timestamp;
use kube::{Client, Error};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use crate::context::{backoff, lock, sleep_until};
use crate::intake::{Intake, PATIENCE};
use crate::writer::{JSON_PATCH, disowning};

/// The API server converts a whole list in one review.
static INTAKE: Intake = Intake::new(64 << 20);
/// A parsed object can take 130 times its bytes, so few reviews are converted at once. No small one waits for a large one.
static LARGE_TURNS: Semaphore = Semaphore::const_new(1);
static SMALL_TURNS: Semaphore = Semaphore::const_new(2);

pub fn router() -> Router {
    Router::new().route("/convert", post(convert))
}

async fn convert(request: axum::extract::Request) -> Response {
    let body = match INTAKE.read(request, Instant::now() + PATIENCE).await {
        Ok(body) => body,
        Err(refusal) => return refusal.into_response(),
    };
    let turn = if body.is_large() { &LARGE_TURNS } else { &SMALL_TURNS }.acquire().await;
    let answer = move || {
        let _turn = turn;
        freeze_api::mappings().review(body.bytes())
    };
    // A list of thousands takes long enough to delay admission if it ran on the same threads.
    match tokio::task::spawn_blocking(answer).await {
        Ok(Ok(answer)) => ([(CONTENT_TYPE, "application/json")], answer).into_response(),
        Ok(Err(error)) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

fn crds() -> Collection {
    Collection::new("apiextensions.k8s.io", "v1", "customresourcedefinitions")
}

fn crd_name(kind: PolicyKind) -> String {
    format!("{}.{}", kind.plural(), freeze_api::GROUP)
}

/// The `caBundle` of a CRD that is converted by a webhook, which is empty until it is injected.
fn bundle_of(crd: &Value) -> Option<String> {
    let conversion = &crd["spec"]["conversion"];
    (conversion["strategy"] == "Webhook").then(|| text(&conversion["webhook"]["clientConfig"]["caBundle"]))
}

/// The `caBundle` of each of our CRDs that depends on the conversion webhook, by the CRD's name.
pub async fn bundles(client: &Client) -> Result<BTreeMap<String, String>, Error> {
    let mut bundles = BTreeMap::new();
    for name in PolicyKind::ALL.map(crd_name) {
        let crd = rest::get(client, &crds().item(&name)).await?.unwrap_or_default();
        bundles.extend(bundle_of(&crd).map(|bundle| (name, bundle)));
    }
    Ok(bundles)
}

/// The version in which each kind is stored. Status is written in it, as a `managedFields` entry in the other would
/// break server-side apply once that version is dropped.
#[derive(Default)]
pub struct StorageVersions(Mutex<BTreeMap<PolicyKind, String>>);

impl StorageVersions {
    pub fn of(&self, kind: PolicyKind) -> Option<String> {
        lock(&self.0).get(&kind).cloned()
    }

    /// Follows our CRDs for ever.
    pub async fn maintain(&self, client: &Client, bundle: watch::Receiver<Option<String>>) {
        futures::future::join_all(PolicyKind::ALL.map(|kind| self.follow(client, kind, bundle.clone()))).await;
    }

    async fn follow(&self, client: &Client, kind: PolicyKind, mut bundle: watch::Receiver<Option<String>>) {
        let (name, (sender, mut latest)) = (crd_name(kind), watch::channel(None::<Value>));
        let act = async {
            let (mut again, mut failures) = (None, 0);
            loop {
                tokio::select! {
                    _ = latest.changed() => {}
                    _ = bundle.changed() => {}
                    () = sleep_until(again) => {}
                }
                let crd = latest.borrow_and_update().clone().unwrap_or_default();
                let stored =
                    crd["spec"]["versions"].as_array().into_iter().flatten().find(|version| version["storage"] == true);
                lock(&self.0).extend(stored.map(|version| (kind, text(&version["name"]))));
                let Some(bundle) = bundle.borrow_and_update().clone() else { continue };
                (again, failures) = match inject(client, &crds().item(&name), crd, &bundle).await {
                    Ok(()) => (None, 0),
                    Err(error) => {
                        // Helm grants the right to do this just after it changes the CRD.
                        if failures == 4 && refusal_code(&error) != Some(409) {
                            tracing::warn!(crd = name, error = describe(&error), "the caBundle cannot be written");
                        }
                        (Some(Timestamp::now() + backoff(failures.min(3))), failures + 1)
                    }
                };
            }
        };
        tokio::join!(follow_part(client, crds(), &name, without_schemas, &sender), act);
    }
}

/// They are nearly all of a CRD, and would be a megabyte of the operator's memory.
fn without_schemas(mut crd: Value) -> Value {
    let versions = crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
    versions.for_each(|version| *version = json!({"name": version["name"], "storage": version["storage"]}));
    crd
}

/// Writes the bundle and then disowns it. Helm could not switch conversion off while another manager owned a part.
async fn inject(client: &Client, path: &str, mut crd: Value, bundle: &str) -> Result<(), Error> {
    let path = format!("{path}?fieldManager={FIELD_MANAGER}");
    if bundle_of(&crd).is_some_and(|present| present != bundle) {
        let patch = json!({
            "metadata": {"resourceVersion": crd["metadata"]["resourceVersion"]},
            "spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}},
        });
        crd = rest::send(client, Method::PATCH, &path, MERGE_PATCH, &patch).await?;
    }
    match disowning(&crd) {
        Some(patch) => rest::send(client, Method::PATCH, &path, JSON_PATCH, &patch).await.map(drop),
        None => Ok(()),
    }
}
