//! Reads the bodies of reviews, so that no number or size of them takes a replica past its memory limit.

use std::time::Duration;

use axum::extract::Request;
use futures::TryStreamExt;
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Below the webhooks' timeout, so that the API server hears the cause.
pub const PATIENCE: Duration = Duration::from_secs(8);

/// Larger reviews are read and answered one at a time. Smaller ones never wait.
const LARGE: usize = 256 << 10;
static TURN: Semaphore = Semaphore::const_new(1);

/// A large one has the turn until it is dropped.
#[derive(Debug)]
pub struct Body {
    bytes: Vec<u8>,
    turn: Option<SemaphorePermit<'static>>,
}

impl Body {
    /// Refuses one that is announced as too large without reading it.
    pub async fn read(request: Request, limit: usize) -> Result<Self, (StatusCode, String)> {
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have at most {} MiB", limit >> 20));
        let announced = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        if announced.is_some_and(|length: usize| length > limit) {
            return Err(too_large());
        }
        let mut body = Self { bytes: Vec::with_capacity(announced.unwrap_or(0).min(LARGE)), turn: None };
        let mut frames = request.into_body().into_data_stream();
        let cut_short = |error| (StatusCode::BAD_REQUEST, format!("the review was cut short: {error}"));
        let read = async {
            while let Some(frame) = frames.try_next().await.map_err(cut_short)? {
                let length = body.bytes.len() + frame.len();
                if length > limit {
                    return Err(too_large());
                }
                if length > LARGE && body.turn.is_none() {
                    body.turn = TURN.acquire().await.ok();
                    body.bytes.reserve_exact(announced.unwrap_or(limit).saturating_sub(body.bytes.len()));
                }
                body.bytes.extend_from_slice(&frame);
            }
            Ok(())
        };
        let late = |_| (StatusCode::REQUEST_TIMEOUT, "the review, or a large one before it, was too slow".to_owned());
        tokio::time::timeout(PATIENCE, read).await.map_err(late)??;
        Ok(body)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn unannounced(size: usize) -> Request {
        let frames = [size / 2, size - size / 2].map(|size| Ok::<_, std::io::Error>(vec![b' '; size]));
        Request::new(axum::body::Body::from_stream(futures::stream::iter(frames)))
    }

    #[tokio::test]
    async fn large_bodies_take_turns_and_are_held_to_the_limit_while_small_ones_pass() {
        let read = |size| Body::read(unannounced(size), 1 << 20);
        let first = read(1 << 20).await.unwrap();
        let mut second = std::pin::pin!(read(LARGE + 1));
        assert!(second.as_mut().now_or_never().is_none());
        assert_eq!(read(LARGE).now_or_never().unwrap().unwrap().bytes().len(), LARGE);
        drop(first);
        assert_eq!(second.await.unwrap().bytes().len(), LARGE + 1);
        let refusal = (StatusCode::PAYLOAD_TOO_LARGE, "a review may have at most 1 MiB".to_owned());
        assert_eq!(read((1 << 20) + 1).await.unwrap_err(), refusal);
    }
}
