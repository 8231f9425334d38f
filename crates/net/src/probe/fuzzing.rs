//! The way into the readers of what a far end says, for `fuzz/`.

use std::{
    io::{self, Write},
    net::{Shutdown, TcpListener, TcpStream},
    time::Duration,
};

use waitscope_analysis::net::probe::Protocol;

use super::{
    database::{exchange, mysql},
    echo,
    line::{Line, Patience},
};

/// More would not fit in a socket's buffer.
const MOST_BYTES: usize = 16 << 10;

/// Whether any reader took `bytes` for an answer. Each gets them on a connection of its own, on loopback.
pub fn hear_every_way(bytes: &[u8]) -> io::Result<bool> {
    let (listener, mut is_understood) = (TcpListener::bind("127.0.0.1:0")?, false);
    let readers: [fn(Line) -> bool; 4] = [
        |line| exchange(Protocol::PostgreSql).1(&line).is_ok(),
        |line| exchange(Protocol::Tns).1(&line).is_ok(),
        |line| mysql::be_refused(&line).obstacle.is_none(),
        |line| echo::serve_one(line).is_ok(),
    ];
    for read in readers {
        let mut far = TcpStream::connect(listener.local_addr()?)?;
        far.write_all(&bytes[..bytes.len().min(MOST_BYTES)])?;
        far.shutdown(Shutdown::Write)?;
        let patience = Patience { timeout: Duration::from_secs(5), stop: &|| false };
        is_understood |= read(Line::on(listener.accept()?.0.into(), patience)?);
    }
    Ok(is_understood)
}
