//! Kubernetes Events, sent in the background so that no decision or write waits for one.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use freeze_cluster::rest::{self, Collection};
use freeze_cluster::{KnownNamespace, Stored};
use freeze_core::hold::{FIELD_MANAGER, Holdable};
use futures::StreamExt;
use http::Method;
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use crate::context::lock;

const SOURCE: &str = "kube-freeze-operator-controller-manager";
const QUEUE: usize = 4096;
const IN_FLIGHT: usize = 4;
const LONGEST_MESSAGE: usize = 1024;
/// A rate-limited reason may occur this often at once on one object, and then once in each [`REFILL`].
const BURST: u32 = 20;
const REFILL: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Severity {
    Normal,
    Warning,
}

/// The object that an event is about.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    uid: String,
}

impl From<&Stored> for Subject {
    fn from(stored: &Stored) -> Self {
        let id = &stored.parsed.id;
        Self {
            api_version: format!("{}/{}", freeze_api::GROUP, stored.version),
            kind: id.kind.name().to_owned(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            uid: stored.uid.clone(),
        }
    }
}

impl From<&Holdable> for Subject {
    fn from(object: &Holdable) -> Self {
        let recipe = &object.resource.recipe;
        Self {
            api_version: format!("{}/{}", recipe.group, object.resource.version).trim_start_matches('/').to_owned(),
            kind: recipe.kind.clone(),
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            uid: object.uid.clone(),
        }
    }
}

/// A namespace's events are kept in that namespace, where its owners can read them.
impl From<&KnownNamespace> for Subject {
    fn from(known: &KnownNamespace) -> Self {
        let (name, uid) = (known.namespace.name.clone(), known.uid.clone());
        Self { api_version: "v1".to_owned(), kind: "Namespace".to_owned(), namespace: name.clone(), name, uid }
    }
}

/// It becomes JSON only when it is sent, as that takes eight times the memory.
struct Event {
    subject: Subject,
    severity: Severity,
    reason: String,
    message: String,
    at: Timestamp,
}

impl Event {
    /// Its collection's path, and itself.
    fn render(self) -> (String, Value) {
        let Self { subject, severity, reason, message, at } = self;
        let namespace = if subject.namespace.is_empty() { "default" } else { &subject.namespace };
        let stem = subject.name.get(..subject.name.floor_char_boundary(200)).unwrap_or_default();
        let event = json!({
            "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['.', '-']), at.as_nanosecond())},
            "involvedObject": subject,
            "type": severity,
            "reason": reason,
            "message": message,
            "source": {"component": SOURCE},
            "reportingComponent": SOURCE,
            "firstTimestamp": format!("{at:.0}"),
            "lastTimestamp": format!("{at:.0}"),
            "count": 1,
        });
        (Collection::new("", "v1", "events").within(namespace).path(), event)
    }
}

pub struct Events {
    sender: mpsc::Sender<Event>,
    receiver: Mutex<Option<mpsc::Receiver<Event>>>,
    unsent: watch::Sender<usize>,
    /// By object and reason: when the allowance will be whole again.
    spent_until: Mutex<HashMap<(String, &'static str), Instant>>,
}

impl Default for Events {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(QUEUE);
        Self {
            sender,
            receiver: Mutex::new(Some(receiver)),
            unsent: watch::Sender::new(0),
            spent_until: Mutex::default(),
        }
    }
}

impl Events {
    /// Queues an event, or drops it if the queue is full.
    pub fn emit(&self, subject: impl Into<Subject>, severity: Severity, reason: &str, message: &str) {
        if let Ok(slot) = self.sender.try_reserve() {
            let message = message.get(..message.floor_char_boundary(LONGEST_MESSAGE)).unwrap_or_default().to_owned();
            self.unsent.send_modify(|unsent| *unsent += 1);
            slot.send(Event {
                subject: subject.into(),
                severity,
                reason: reason.to_owned(),
                message,
                at: Timestamp::now(),
            });
        }
    }

    /// Takes one event from the allowance of this object and reason. For events that others can cause at will.
    pub fn allows(&self, uid: &str, reason: &'static str) -> bool {
        let now = Instant::now();
        let mut spent_until = lock(&self.spent_until);
        if spent_until.len() > QUEUE {
            spent_until.retain(|_, until| *until > now);
        }
        let until = spent_until.entry((uid.to_owned(), reason)).or_insert(now);
        let allowed = *until <= now + REFILL * (BURST - 1);
        if allowed {
            *until = now.max(*until) + REFILL;
        }
        allowed
    }

    /// Waits a little for the queue to empty, before the process ends.
    pub async fn flush(&self) {
        let mut unsent = self.unsent.subscribe();
        let _ = tokio::time::timeout(Duration::from_secs(3), unsent.wait_for(|unsent| *unsent == 0)).await;
    }

    pub async fn send_all(&self, client: &Client) {
        let Some(mut receiver) = lock(&self.receiver).take() else { return };
        let send = |event: Event| async move {
            let (path, event) = event.render();
            let path = format!("{path}?fieldManager={FIELD_MANAGER}");
            let sent = rest::send(client, Method::POST, &path, "application/json", &event);
            if let Ok(Err(error)) = tokio::time::timeout(Duration::from_secs(30), sent).await {
                tracing::debug!(error = rest::describe(&error), "an event was not recorded");
            }
            self.unsent.send_modify(|unsent| *unsent -= 1);
        };
        futures::stream::poll_fn(|cx| receiver.poll_recv(cx)).for_each_concurrent(IN_FLIGHT, send).await;
    }
}
