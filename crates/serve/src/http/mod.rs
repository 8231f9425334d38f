//! Listening, and handing each request to a thread.

pub mod reply;
pub mod request;
mod tls;

use std::{
    net::{self, IpAddr},
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Result, anyhow};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use request::Request;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    runtime,
    sync::Semaphore,
    task,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    accounts::users,
    api,
    app::App,
    problem::warn,
    retention,
    runs::queue,
    settings::{Protection, Settings},
};

/// Fewer than the runtime has threads for requests, and than a process usually has descriptors.
const MOST_CONNECTIONS: usize = 400;
const PATIENCE: Duration = Duration::from_secs(20);
const TICK: Duration = Duration::from_millis(50);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(60);

pub struct Server {
    app: Arc<App>,
    listener: net::TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Server {
    pub fn open(settings: Settings) -> Result<Self> {
        let tls = match &settings.protection {
            Protection::Tls { certificate, key } => Some(tls::acceptor(certificate, key)?),
            _ => None,
        };
        let (address, app) = (settings.listen, App::open(settings)?);
        let listener = net::TcpListener::bind(address).map_err(|error| {
            anyhow!("cannot listen on {address}: {error}. Name another address with --listen")
        })?;
        listener.set_nonblocking(true)?;
        if users::admins(&app.store.read())? == 0 {
            let command = format!("waitscope serve admin NAME --data {}", app.data.root.display());
            warn(format_args!("nobody can log in yet. Make an admin with `{command}`"));
        }
        Ok(Self { app, listener, tls })
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.listener.local_addr()?))
    }

    /// Runs end with it.
    pub fn run(self, should_stop: &dyn Fn() -> bool) -> Result<()> {
        let (app, swept) = (self.app.clone(), self.app.clone());
        thread::spawn(move || {
            loop {
                thread::sleep(BETWEEN_SWEEPS.min(swept.settings.keep.age));
                retention::sweep(&swept).unwrap_or_else(warn);
            }
        });
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(self.accept(should_stop));
        let closed = queue::close(&app).and_then(|()| app.store.settle());
        runtime.shutdown_background();
        served.and(closed.map_err(Into::into))
    }

    async fn accept(self, should_stop: &dyn Fn() -> bool) -> Result<()> {
        let (listener, places) =
            (TcpListener::from_std(self.listener)?, Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        while !should_stop() {
            let next =
                async { anyhow::Ok((places.clone().acquire_owned().await?, listener.accept().await?)) };
            let (place, (stream, peer)) = match timeout(TICK, next).await {
                Ok(Ok(accepted)) => accepted,
                Ok(Err(_)) => {
                    sleep(TICK).await;
                    continue;
                }
                Err(_) => continue,
            };
            let (app, tls, peer) = (self.app.clone(), self.tls.clone(), peer.ip().to_canonical());
            let _ = stream.set_nodelay(true);
            task::spawn(async move {
                let _place = place;
                let Some(tls) = tls else { return converse(app, stream, peer).await };
                if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                    converse(app, stream, peer).await;
                }
            });
        }
        Ok(())
    }
}

async fn converse(app: Arc<App>, stream: impl AsyncRead + AsyncWrite + Unpin, peer: IpAddr) {
    let service = service_fn(|request: hyper::Request<Incoming>| {
        let (app, (head, body)) = (app.clone(), request.into_parts());
        task::spawn_blocking(move || {
            let mut request = Request { head, peer, body };
            let reply = api::answer(&app, &mut request);
            request.discard_body();
            reply.into_response()
        })
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(256 << 10);
    // Clients go away as they please.
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
