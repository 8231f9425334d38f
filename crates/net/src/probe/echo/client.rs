//! Requests and responses on one open connection, as oratcptest makes them, and a bulk transfer.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    time::{Duration, Instant},
};

use waitscope_analysis::net::probe::{Reply, Tally, Throughput, Transfer};

use super::{BULK, Channel, ECHO, GREETING, is_greeting};
use crate::probe::{
    line::{Line, Patience, unexpected},
    pace::{MOST_PROBES, Pace, cut_short, obstacle},
};

/// Large requests are sent less often.
const MOST_BYTES_PER_S: f64 = 10e6;

fn open<'a>(address: SocketAddr, order: u8, size: u32, patience: Patience<'a>) -> io::Result<Channel<'a>> {
    let line = Line::open(address, patience.for_tcp())?;
    if !is_greeting(&line.receive_array::<{ GREETING.len() }>()?) {
        return Err(unexpected("something else greets there"));
    }
    line.send(&[&[order][..], &size.to_be_bytes()].concat())?;
    Ok(Channel::new(line))
}

fn exchange(channel: &mut Channel, size: u32) -> io::Result<u8> {
    channel.send(size.into())?;
    channel.receive(size.into())
}

pub fn measure(address: SocketAddr, size: u32, pace: Pace, patience: Patience) -> Tally {
    // The first exchange waits for the listener to read the order, and is not counted.
    let opened = open(address, ECHO, size, patience).and_then(|mut it| exchange(&mut it, size).map(|_| it));
    let mut channel = match opened {
        Ok(channel) => channel,
        Err(error) if error.kind() == ErrorKind::Interrupted => return cut_short(),
        Err(error) => {
            let (status, cause) = obstacle(&error);
            let remedy = "Run `waitscope net probe --listen ADDRESS` there; without an address it hears only its own host";
            return Tally::prevented(
                status,
                format!("no listener on port {}: {cause}. {remedy}", address.port()),
            );
        }
    };
    let shortest_interval = Duration::from_secs_f64(f64::from(size) / MOST_BYTES_PER_S);
    let (pace, mut their_retransmits) =
        (pace.limited(MOST_PROBES, shortest_interval).in_bursts(), Vec::new());
    let mut tally = pace.repeat(patience, "", || {
        let (ours, began) = (channel.line.retransmits()?, Instant::now());
        let theirs = exchange(&mut channel, size)?;
        let time = began.elapsed();
        their_retransmits.push(theirs);
        Ok(if channel.line.retransmits()? == ours { Reply::Answered(time) } else { Reply::Resent(time) })
    });
    // Whether a response was sent again shows only in the next one.
    if tally.obstacle.is_none() {
        their_retransmits.extend(exchange(&mut channel, size).ok());
    }
    for (reply, counts) in tally.replies.iter_mut().zip(their_retransmits.windows(2)) {
        if let Reply::Answered(time) = *reply
            && counts[0] != counts[1]
        {
            *reply = Reply::Resent(time);
        }
    }
    tally
}

pub fn throughput(address: SocketAddr, most_bytes: u64, patience: Patience) -> io::Result<Throughput> {
    let mut channel = open(address, BULK, 0, patience)?;
    channel.pour(most_bytes)?;
    let [bytes, nanoseconds] =
        [channel.line.receive_array()?, channel.line.receive_array()?].map(u64::from_be_bytes);
    let (bytes_back, time_back) = channel.drain()?;
    Ok(Throughput {
        to_host: Transfer::new(bytes, Duration::from_nanos(nanoseconds)),
        from_host: Transfer::new(bytes_back, time_back),
    })
}
