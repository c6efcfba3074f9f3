//! `crdkit serve`: the conversion webhook, and the warnings about feature gates.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::report::{Verdict, note};
use super::source;
use crate::mapping::{Mappings, read_object};

/// The API server sends a whole list in one review.
const MAX_REVIEW_BYTES: usize = 256 << 20;
/// An admission review holds two objects of at most 3 MiB each.
const MAX_ADMISSION_BYTES: usize = 8 << 20;
/// Larger reviews are converted off the threads that serve connections.
const INLINE_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Mapping files, or folders of them
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..)]
    mapping: Vec<PathBuf>,
    /// The address to listen on; use 0.0.0.0:9443 in a Pod
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9443")]
    listen: String,
    /// A folder with tls.crt and tls.key, which are read again when they change
    #[arg(long, value_name = "DIR")]
    tls_dir: PathBuf,
}

pub async fn run(arguments: &Arguments) -> Result<Verdict> {
    let mappings = source::mappings(&arguments.mapping)?;
    let mut router = Router::new().route("/convert", post(convert)).route("/healthz", get(async || "ok\n"));
    let mut gates = mappings.all.iter().flat_map(|mapping| &mapping.rules).filter_map(|rule| rule.gates.as_ref());
    if gates.any(|gates| !gates.phases.is_empty()) {
        router = router.route("/validate", post(validate));
    }
    let pair = read_pair(&arguments.tls_dir)?;
    let tls =
        RustlsConfig::from_pem(pair.0.clone(), pair.1.clone()).await.with_context(|| unusable(&arguments.tls_dir))?;
    tokio::spawn(reload(tls.clone(), arguments.tls_dir.clone(), pair));

    let listen = &arguments.listen;
    let addresses = listen.to_socket_addrs().with_context(|| format!("--listen {listen} is not HOST:PORT"))?;
    let listener =
        TcpListener::bind(&*addresses.collect::<Vec<_>>()).with_context(|| format!("cannot listen on {listen}"))?;
    listener.set_nonblocking(true)?;
    let handle = Handle::new();
    stop_on_signal(handle.clone())?;
    note(format!("serving https://{}/convert", listener.local_addr()?));
    let app = router.with_state(Arc::new(mappings)).into_make_service();
    let server =
        axum_server::from_tcp_rustls(listener, tls)?.map(|tls| tls.acceptor(axum_server::accept::NoDelayAcceptor));
    server.handle(handle).serve(app).await?;
    Ok(Verdict::Fine)
}

fn stop_on_signal(handle: Handle<SocketAddr>) -> Result<()> {
    #[cfg(unix)]
    let mut stop = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut stop = tokio::signal::windows::ctrl_close()?;
    tokio::spawn(async move {
        tokio::select! { _ = stop.recv() => {}, _ = tokio::signal::ctrl_c() => {} }
        handle.graceful_shutdown(Some(Duration::from_secs(10)));
    });
    Ok(())
}

fn read_pair(folder: &Path) -> Result<(Vec<u8>, Vec<u8>)> {
    let read =
        |name| std::fs::read(folder.join(name)).with_context(|| format!("cannot read {}", folder.join(name).display()));
    Ok((read("tls.crt")?, read("tls.key")?))
}

fn unusable(folder: &Path) -> String {
    format!("tls.crt and tls.key in {} are not a PEM certificate and its key", folder.display())
}

/// Compares contents, since a mounted Secret changes by a swap of links that file times and watches can miss.
async fn reload(tls: RustlsConfig, folder: PathBuf, mut seen: (Vec<u8>, Vec<u8>)) {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let Some(pair) = read_pair(&folder).ok().filter(|pair| *pair != seen) else { continue };
        seen = pair.clone();
        match tls.reload_from_pem(pair.0, pair.1).await {
            Ok(()) => note("loaded the new certificate"),
            Err(error) => note(format!("keeping the earlier certificate: {}: {error}", unusable(&folder))),
        }
    }
}

type Answer = Result<Response, (StatusCode, String)>;

/// Reads into one buffer. Collecting the frames and then joining them would hold a large review twice.
async fn body(request: Request, limit: usize) -> Result<Vec<u8>, (StatusCode, String)> {
    let too_large = || {
        (StatusCode::PAYLOAD_TOO_LARGE, format!("the request is cut short or over the limit of {} MiB\n", limit >> 20))
    };
    let announced =
        request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if announced.is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let (mut frames, mut body) = (request.into_body().into_data_stream(), Vec::new());
    while let Some(frame) = frames.try_next().await.map_err(|_| too_large())? {
        let needed = body.len() + frame.len();
        if needed > limit {
            return Err(too_large());
        }
        body.reserve_exact(needed.next_power_of_two().min(limit) - body.len());
        body.extend_from_slice(&frame);
    }
    Ok(body)
}

async fn convert(State(mappings): State<Arc<Mappings>>, request: Request) -> Answer {
    let body = body(request, MAX_REVIEW_BYTES).await?;
    let answer = || {
        mappings.review_noting(&body, |error| {
            note(format!("cannot convert {}", error.to_string().replace(char::is_control, " ")))
        })
    };
    match if body.len() > INLINE_BYTES { tokio::task::block_in_place(answer) } else { answer() } {
        Ok(review) => Ok(([(CONTENT_TYPE, "application/json")], review).into_response()),
        Err(error) => Err((StatusCode::BAD_REQUEST, format!("{error}\n"))),
    }
}

/// Never denies: the user's gates are respected, whatever there is to say about them.
async fn validate(State(mappings): State<Arc<Mappings>>, request: Request) -> Answer {
    #[derive(Deserialize)]
    struct Review<'a> {
        #[serde(borrow)]
        request: Asked<'a>,
    }
    #[derive(Deserialize)]
    struct Asked<'a> {
        uid: String,
        #[serde(borrow)]
        object: Option<&'a RawValue>,
    }
    let body = body(request, MAX_ADMISSION_BYTES).await?;
    let Review { request: Asked { uid, object } } = serde_json::from_slice(&body)
        .map_err(|why| (StatusCode::BAD_REQUEST, format!("the request is not an AdmissionReview: {why}\n")))?;
    let object = object.and_then(|raw| read_object(raw).ok()).unwrap_or_default();
    let response = json!({"uid": uid, "allowed": true, "warnings": mappings.warnings(&object)});
    Ok(axum::Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
        .into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_of_unannounced_length_is_held_to_the_limit() {
        let request = || {
            let frames = futures::stream::iter(["abc", "def", "ghij"].map(Ok::<_, std::io::Error>));
            Request::new(axum::body::Body::from_stream(frames))
        };
        let whole = body(request(), 10).await.unwrap();
        assert_eq!((whole.as_slice(), whole.capacity()), (&b"abcdefghij"[..], 10));
        assert_eq!(body(request(), 9).await.unwrap_err().0, StatusCode::PAYLOAD_TOO_LARGE);
    }
}
