//! Serving a recording's totals to Prometheus. The recorder never waits for a client.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use waitscope_analysis::metrics::{Metrics, Totals};
use waitscope_format::EntityRef;

use crate::exit::say;

const LONGEST_REQUEST: usize = 8 << 10;
const PATIENCE: Duration = Duration::from_secs(3);
/// So that a client that says nothing does not hold up the next.
const THREADS: usize = 4;

/// The totals as of the last whole second, and whether more are coming.
type Published = Arc<Mutex<(Arc<Totals>, bool)>>;

pub struct Publisher {
    pub metrics: Metrics,
    published: Published,
}

impl Publisher {
    pub fn listen(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address).map_err(|error| {
            anyhow!("cannot listen on {address}: {error}. Give --metrics another port or address")
        })?;
        say(format_args!("waitscope: metrics are at http://{}/metrics", listener.local_addr()?));
        let published = Published::default();
        for _ in 0..THREADS {
            let (listener, published) = (listener.try_clone()?, Arc::clone(&published));
            thread::Builder::new().name("metrics".to_owned()).spawn(move || {
                for client in listener.incoming() {
                    if client.and_then(|client| answer(client, &published)).is_err() {
                        // Out of descriptors, it would spin.
                        thread::sleep(Duration::from_millis(10));
                    }
                }
            })?;
        }
        Ok(Self { metrics: Metrics::default(), published })
    }

    pub fn publish(&self, is_recording: bool) {
        let latest = (Arc::new(self.metrics.totals.clone()), is_recording);
        *self.published.lock().unwrap_or_else(PoisonError::into_inner) = latest;
    }

    pub fn forget(&mut self, entity: EntityRef) {
        match entity {
            EntityRef::Session(id) => _ = self.metrics.roles.remove(&id),
            EntityRef::Statement(id) => _ = self.metrics.fingerprints.remove(&id),
            EntityRef::Cause(id) => _ = self.metrics.causes.remove(&id),
            EntityRef::Stack(_) => {}
        }
    }
}

fn request_line(client: &mut TcpStream) -> io::Result<String> {
    let (deadline, mut request, mut piece) = (Instant::now() + PATIENCE, Vec::new(), [0; 1024]);
    while !request.ends_with(b"\r\n\r\n") && !request.ends_with(b"\n\n") && request.len() < LONGEST_REQUEST {
        // No time left is an error here.
        client.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        match client.read(&mut piece)? {
            0 => break,
            length => request.extend(&piece[..length]),
        }
    }
    Ok(String::from_utf8_lossy(&request).lines().next().unwrap_or_default().to_owned())
}

fn answer(mut client: TcpStream, published: &Published) -> io::Result<()> {
    let line = request_line(&mut client)?;
    let (status, body) = match line.split([' ', '?']).take(2).collect::<Vec<_>>()[..] {
        ["GET", "/metrics"] => {
            let (totals, is_recording) = published.lock().unwrap_or_else(PoisonError::into_inner).clone();
            ("200 OK", waitscope_render::metrics(&totals, is_recording))
        }
        _ => ("404 Not Found", "Only GET /metrics is served here.\n".to_owned()),
    };
    client.set_write_timeout(Some(PATIENCE))?;
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    client.write_all((head + &body).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_without_an_end_is_read_only_so_far() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        let request = [&b"GET /metrics HTTP/1.1\r\n"[..], &[b'x'; 32 << 10]].concat();
        client.write_all(&request).unwrap();
        drop(client);
        assert_eq!(request_line(&mut server).unwrap(), "GET /metrics HTTP/1.1");
        let read = request.len() - server.read_to_end(&mut Vec::new()).unwrap();
        assert!((8 << 10..9 << 10).contains(&read), "{read}");
    }
}
