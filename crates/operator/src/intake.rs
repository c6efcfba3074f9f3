//! Reads the bodies of reviews, and bounds how much of the large ones is in memory at once.

use std::time::Duration;

use axum::extract::Request;
use futures::TryStreamExt;
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// For reading a review and answering it. It is below the webhooks' timeout, so that the API server hears the cause.
pub const PATIENCE: Duration = Duration::from_secs(8);

/// A review up to this size never waits for room.
const SMALL: usize = 256 << 10;

/// The door of one route. The large reviews inside it have `limit` bytes between them.
pub struct Intake {
    limit: usize,
    room: Semaphore,
}

/// A large one keeps its room until it is dropped.
#[derive(Debug)]
pub struct Body {
    bytes: Vec<u8>,
    room: Option<SemaphorePermit<'static>>,
}

impl Intake {
    pub const fn new(limit: usize) -> Self {
        Self { limit, room: Semaphore::const_new(limit) }
    }

    /// Refuses a body that is announced as too large without reading it.
    pub async fn read(&'static self, request: Request, deadline: Instant) -> Result<Body, (StatusCode, String)> {
        let limit = self.limit;
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may have at most {} MiB", limit >> 20));
        let announced = request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        if announced.is_some_and(|length: usize| length > limit) {
            return Err(too_large());
        }
        let mut body = Body { bytes: Vec::with_capacity(announced.unwrap_or(0).min(SMALL)), room: None };
        let mut frames = request.into_body().into_data_stream();
        let cut_short = |error| (StatusCode::BAD_REQUEST, format!("the review was cut short: {error}"));
        let read = async {
            while let Some(frame) = frames.try_next().await.map_err(cut_short)? {
                let length = body.bytes.len() + frame.len();
                if length > limit {
                    return Err(too_large());
                }
                if length > SMALL && body.room.is_none() {
                    let size = announced.unwrap_or(limit);
                    body.room = self.room.acquire_many(u32::try_from(size).map_err(|_| too_large())?).await.ok();
                    body.bytes.reserve_exact(size.saturating_sub(body.bytes.len()));
                }
                body.bytes.extend_from_slice(&frame);
            }
            Ok(())
        };
        let late = |_| (StatusCode::REQUEST_TIMEOUT, "the review, or large ones before it, came too slowly".to_owned());
        timeout_at(deadline, read).await.map_err(late)??;
        Ok(body)
    }
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_large(&self) -> bool {
        self.room.is_some()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    static INTAKE: Intake = Intake::new(1 << 20);

    async fn read(size: usize, is_announced: bool) -> Result<Body, (StatusCode, String)> {
        let frames = [size / 2, size - size / 2].map(|size| Ok::<_, std::io::Error>(vec![b' '; size]));
        let mut request = Request::new(axum::body::Body::from_stream(futures::stream::iter(frames)));
        request.headers_mut().extend(is_announced.then(|| (CONTENT_LENGTH, size.into())));
        INTAKE.read(request, Instant::now() + PATIENCE).await
    }

    #[tokio::test]
    async fn large_bodies_share_the_room_and_are_held_to_the_limit_while_small_ones_pass() {
        let [first, second] = [(); 2].map(|()| read(512 << 10, true).now_or_never().unwrap().unwrap());
        let mut third = std::pin::pin!(read(SMALL + 1, true));
        assert!(third.as_mut().now_or_never().is_none());
        assert_eq!(read(SMALL, false).now_or_never().unwrap().unwrap().bytes().len(), SMALL);
        drop(first);
        assert_eq!(third.await.unwrap().bytes().len(), SMALL + 1);
        drop(second);
        assert_eq!(read(1 << 20, false).await.unwrap().bytes().len(), 1 << 20);
        let refusal = (StatusCode::PAYLOAD_TOO_LARGE, "a review may have at most 1 MiB".to_owned());
        assert_eq!(read((1 << 20) + 1, false).await.unwrap_err(), refusal);
    }
}
