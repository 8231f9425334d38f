//! A request, as an ordinary thread reads it.

use std::{
    future::poll_fn,
    io::{self, Write},
    net::IpAddr,
    pin::Pin,
    time::{Duration, Instant},
};

use hyper::{
    StatusCode,
    body::{Body, Incoming},
    http::request::Parts,
};
use tokio::{runtime::Handle, time::timeout};
use waitscope_analysis::units;

use crate::problem::{Answer, Problem};

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct Request {
    pub head: Parts,
    pub peer: IpAddr,
    pub(super) body: Incoming,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get_all(name).iter().next_back()?.to_str().ok()
    }

    /// Copies the body to `out`, and gives its length.
    pub fn receive(&mut self, out: &mut dyn Write, most_bytes: u64, patience: Duration) -> Answer<u64> {
        let (began, mut length) = (Instant::now(), 0);
        loop {
            if self.body.size_hint().lower().saturating_add(length) > most_bytes {
                let limit = units::bytes(most_bytes as f64);
                return Err(Problem::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("it is over the limit of {limit}. Send less, or compress a file"),
                ));
            }
            let (wait, next) = (
                patience.saturating_sub(began.elapsed()),
                poll_fn(|it| Pin::new(&mut self.body).poll_frame(it)),
            );
            match Handle::current().block_on(async { timeout(wait.min(LONGEST_SILENCE), next).await }) {
                Ok(None) => return Ok(length),
                Ok(Some(Ok(frame))) if !wait.is_zero() => {
                    let data = frame.into_data().unwrap_or_default();
                    length += data.len() as u64;
                    out.write_all(&data)?;
                }
                _ => {
                    return Err(Problem::new(
                        StatusCode::REQUEST_TIMEOUT,
                        "the request did not arrive whole. Send it again",
                    ));
                }
            }
        }
    }

    /// A client that is still sending would see a reset in place of the refusal.
    pub(super) fn discard_body(&mut self) {
        if self.header("expect").is_none() {
            let _ = self.receive(&mut io::sink(), u64::MAX, Duration::from_secs(2));
        }
    }
}
