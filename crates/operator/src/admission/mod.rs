//! The validating webhook. It gathers the facts of a request, and the core decides.

mod namespace;
mod policy;
mod review;
mod trail;
mod workload;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use freeze_core::{Kind, PolicyKind};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use tokio::time::{Instant, timeout, timeout_at};

use self::review::{Answer, Failure, Refusal, Request, Review};
use crate::context::Context;
use crate::intake::{Intake, PATIENCE};

pub const PATH: &str = "/validate";

/// How the probe webhook answers, by which the operator learns that the API server can reach it.
pub const PROBE_ANSWER: &str = "freeze-operator is reachable";

/// The API server takes requests of up to 3 MiB, and a review has the object twice, as JSON.
static INTAKE: Intake = Intake::new(16 << 20);

struct Webhook {
    context: Arc<Context>,
    own_username: String,
}

/// Everything that one answer depends on.
struct Case<'a> {
    context: &'a Context,
    snapshot: &'a freeze_cluster::Snapshot,
    request: &'a Request<'a>,
    now: Timestamp,
}

pub fn router(context: Arc<Context>, own_username: String) -> Router {
    Router::new().route(PATH, post(handle)).with_state(Arc::new(Webhook { context, own_username }))
}

async fn handle(State(webhook): State<Arc<Webhook>>, request: axum::extract::Request) -> Response {
    let deadline = Instant::now() + PATIENCE;
    let body = match INTAKE.read(request, deadline).await {
        Ok(body) => body,
        Err(refusal) => return refusal.into_response(),
    };
    let started = Instant::now();
    let answered = timeout_at(deadline, webhook.answer(body.bytes())).await;
    webhook.context.metrics.admission.observe(started.elapsed().as_secs_f64());
    match answered.unwrap_or_else(|_| Err(Failure::Unknown("the API server did not answer in time".to_owned()))) {
        Ok(review) => ([(CONTENT_TYPE, "application/json")], review).into_response(),
        Err(Failure::Malformed(cause)) => {
            (StatusCode::BAD_REQUEST, format!("not an admission.k8s.io/v1 AdmissionReview: {cause}")).into_response()
        }
        Err(Failure::Unknown(cause)) => {
            tracing::warn!(cause, "a request could not be decided");
            (StatusCode::SERVICE_UNAVAILABLE, format!("freeze-operator cannot decide: {cause}")).into_response()
        }
    }
}

impl Webhook {
    async fn answer(&self, body: &[u8]) -> Result<Vec<u8>, Failure> {
        // Checked once here, which is far quicker than for each string.
        let text = std::str::from_utf8(body).map_err(|error| Failure::Malformed(error.to_string()))?;
        let Review { request } = serde_json::from_str(text)?;
        let (group, plural) = (&*request.resource.group, &*request.resource.resource);
        if (group, plural) == ("", "configmaps") {
            let refusal = Some(Refusal::forbidden(PROBE_ANSWER.to_owned()));
            return Ok(Answer { refusal, ..Answer::default() }.to_review(&request.uid));
        }

        let snapshot = match self.context.cache.current() {
            Some(snapshot) => snapshot,
            // A replica that has just started is moments from knowing.
            None => timeout(PATIENCE / 4, self.context.cache.ready())
                .await
                .map_err(|_| Failure::Unknown("the policies are not known".to_owned()))?,
        };
        let case = Case { context: &self.context, snapshot: &snapshot, request: &request, now: Timestamp::now() };
        let answer = if let Some(kind) =
            PolicyKind::ALL.into_iter().find(|k| (freeze_api::GROUP, k.plural()) == (group, plural))
        {
            policy::review(&case, kind)?
        } else if request.user_info.name == self.own_username {
            Answer::default()
        } else if let Some(kind) = Kind::ALL.into_iter().find(|kind| (kind.group(), kind.plural()) == (group, plural)) {
            workload::review(&case, kind).await?
        } else if (group, plural) == ("", "namespaces") {
            namespace::review(&case).await?
        } else {
            Answer::default()
        };
        Ok(answer.to_review(&request.uid))
    }
}
