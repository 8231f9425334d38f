//! A PostgreSQL client that counts its bytes, and sends and reads exactly when it is told to.

use std::{
    io::{BufReader, Read, Write},
    net::TcpStream,
};

use anyhow::{Result, ensure};

pub struct Wire<S = TcpStream> {
    stream: BufReader<S>,
    pub sent: u64,
    pub received: u64,
    pub pid: u32,
    /// The latest row, if it has one column.
    pub value: String,
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn query(sql: &str) -> Vec<u8> {
    message(b'Q', format!("{sql}\0").as_bytes())
}

impl Wire {
    pub fn log_in(stream: TcpStream, application: &str) -> Result<Self> {
        stream.set_nodelay(true)?;
        Self::log_in_over(stream, application)
    }
}

impl<S: Read + Write> Wire<S> {
    pub fn log_in_over(stream: S, application: &str) -> Result<Self> {
        let mut wire =
            Self { stream: BufReader::new(stream), sent: 0, received: 0, pid: 0, value: String::new() };
        let startup = format!("\0\x03\0\0user\0postgres\0application_name\0{application}\0\0");
        wire.call(&message(0, startup.as_bytes())[1..])?;
        Ok(wire)
    }

    pub fn call(&mut self, request: &[u8]) -> Result<()> {
        self.send(request)?;
        self.until_ready()
    }

    pub fn send(&mut self, request: &[u8]) -> Result<()> {
        self.sent += request.len() as u64;
        Ok(self.stream.get_mut().write_all(request)?)
    }

    pub fn until_ready(&mut self) -> Result<()> {
        loop {
            let mut head = [0; 5];
            self.stream.read_exact(&mut head)?;
            let [kind, length @ ..] = head;
            let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
            self.stream.read_exact(&mut body)?;
            self.received += (head.len() + body.len()) as u64;
            ensure!(kind != b'E', "the server said {}", String::from_utf8_lossy(&body));
            match kind {
                b'K' => self.pid = u32::from_be_bytes(body[..4].try_into()?),
                b'D' => self.value = String::from_utf8_lossy(body.get(6..).unwrap_or_default()).into_owned(),
                b'Z' => return Ok(()),
                _ => {}
            }
        }
    }
}
