//! Replies, whole or in pieces.

use std::{
    fs::File,
    io::{self, Read},
    pin::Pin,
    task::{Context, Poll},
};

use hyper::{
    HeaderMap, Response, StatusCode,
    body::{Body, Bytes, Frame, SizeHint},
    header::{self, HeaderName, HeaderValue},
};
use serde::Serialize;
use tokio::{sync::mpsc, task};

use crate::problem::Answer;

pub const HTML: &str = "text/html; charset=utf-8";
pub const TEXT: &str = "text/plain; charset=utf-8";
pub const JSON: &str = "application/json";
pub const BINARY: &str = "application/octet-stream";

/// Unless a reply has its own.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    // Or nginx would hold a live log back.
    ("x-accel-buffering", "no"),
];

type Pieces = Box<dyn Iterator<Item = io::Result<Vec<u8>>> + Send>;

pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    whole: Vec<u8>,
    pieces: Option<Pieces>,
}

impl Reply {
    pub fn empty() -> Self {
        Self { status: StatusCode::OK, headers: HeaderMap::new(), whole: Vec::new(), pieces: None }
    }

    pub fn bytes(kind: &str, whole: Vec<u8>) -> Self {
        Self { whole, ..Self::empty() }.with(header::CONTENT_TYPE, kind)
    }

    pub fn json(value: impl Serialize) -> Answer<Self> {
        let mut text = Vec::new();
        waitscope_render::json(&value, &mut text)?;
        Ok(Self::bytes(JSON, text))
    }

    pub fn stream(kind: &str, pieces: impl Iterator<Item = io::Result<Vec<u8>>> + Send + 'static) -> Self {
        Self { pieces: Some(Box::new(pieces)), ..Self::bytes(kind, Vec::new()) }
    }

    pub fn file(kind: &str, file: File) -> Answer<Self> {
        let length = file.metadata()?.len();
        let mut rest = file.take(length);
        let pieces = std::iter::from_fn(move || {
            let mut piece = Vec::new();
            let read = rest.by_ref().take(256 << 10).read_to_end(&mut piece);
            read.map(|length| (length > 0).then_some(piece)).transpose()
        });
        Ok(Self::stream(kind, pieces).with(header::CONTENT_LENGTH, &length.to_string()))
    }

    /// The browser saves it, and never shows it.
    pub fn attachment(self, name: &str) -> Self {
        let name =
            percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string();
        self.with(
            header::CONTENT_DISPOSITION,
            &format!("attachment; filename*=UTF-8''{}", name.replace("%2E", ".")),
        )
    }

    pub fn with(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.extend(HeaderValue::from_str(value).map(|value| (name, value)));
        self
    }

    pub(super) fn into_response(mut self) -> Response<Content> {
        for (name, value) in HEADERS {
            self.headers.entry(name).or_insert(HeaderValue::from_static(value));
        }
        let mut response =
            Response::new(self.pieces.map_or(Content::Whole(self.whole.into()), Content::pumped));
        (*response.status_mut(), *response.headers_mut()) = (self.status, self.headers);
        response
    }
}

pub(super) enum Content {
    Whole(Bytes),
    Pieces(mpsc::Receiver<io::Result<Vec<u8>>>),
}

impl Content {
    fn pumped(pieces: Pieces) -> Self {
        let (sender, receiver) = mpsc::channel(2);
        task::spawn_blocking(move || {
            let wanted = pieces.take_while(|_| !sender.is_closed());
            wanted
                .filter(|it| !it.as_ref().is_ok_and(Vec::is_empty))
                .try_for_each(|piece| sender.blocking_send(piece).ok())
        });
        Self::Pieces(receiver)
    }
}

impl Body for Content {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes)))))
            }
            Self::Pieces(receiver) => receiver.poll_recv(context).map_ok(|piece| Frame::data(piece.into())),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Pieces(_) => SizeHint::new(),
        }
    }
}
