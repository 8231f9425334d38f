//! Gives each frame to its connection, and keeps a bounded number of those.

use std::{
    io::Read,
    net::{IpAddr, SocketAddr},
};

use rustc_hash::FxHashMap;
use waitscope_analysis::{
    net::packets::{Flaws, Ledger, PacketReport, Period, Volume},
    units::{count, plural},
};
use waitscope_model::{Interval, MILLISECOND, Nanos, SECOND};

use super::{
    Error, Options,
    connection::Connection,
    file,
    frame::{ACK, Frame, SYN, Segment},
    intervals::Intervals,
    path::Legs,
    protocols::Roles,
};

const MOST_OPEN: usize = 50_000;
const MOST_PATHS: usize = 50_000;
/// Oracle's, with and without TLS; PostgreSQL's and PgBouncer's; MySQL's and ProxySQL's.
const DATABASE_PORTS: [u16; 8] = [1521, 1522, 2484, 5432, 5433, 6432, 3306, 6033];
/// A file continues the one before if it begins at most this much earlier or later than that one ended.
const JOINT: (Nanos, Nanos) = (MILLISECOND, 60 * SECOND);

/// It is given each interval as that ends, and says whether to go on.
pub type Listener<'a> = dyn FnMut(Period) -> bool + 'a;

pub struct Tracker {
    options: Options,
    open: FxHashMap<[SocketAddr; 2], Box<Connection>>,
    /// The least handshake from a client's host to a server.
    paths: FxHashMap<(IpAddr, SocketAddr), Legs>,
    held_bytes: usize,
    ledger: Ledger,
    volume: Volume,
    intervals: Option<Intervals>,
    /// Of the files that follow each other, up to the current one.
    run: Option<Interval>,
    /// The hull and the summed length of the runs before it.
    earlier: (Option<Interval>, Nanos),
    /// A file's copies of a packet count, as in other tools' figures. A tap leaves them out.
    pub(super) counts_copies: bool,
    pub(super) flaws: Flaws,
    pub warnings: Vec<String>,
}

impl Tracker {
    pub fn new(options: Options) -> Self {
        Self {
            intervals: options.interval.map(Intervals::new),
            options,
            open: FxHashMap::default(),
            paths: FxHashMap::default(),
            held_bytes: 0,
            ledger: Ledger::default(),
            volume: Volume::default(),
            run: None,
            earlier: (None, 0),
            counts_copies: true,
            flaws: Flaws::default(),
            warnings: Vec::new(),
        }
    }

    /// Reads a pcap or pcapng file, as far as it goes. Connections go on from one file to the next.
    pub fn read(&mut self, input: &mut dyn Read, name: &str, listener: &mut Listener) -> Result<(), Error> {
        let mut is_first = true;
        let ending = file::read(input, |frame| {
            if std::mem::take(&mut is_first) {
                self.join(name, frame.time, listener);
            }
            self.add(frame, listener)
        })?;
        self.flaws.dropped_packets =
            ending.dropped.into_iter().chain(self.flaws.dropped_packets).reduce(u64::saturating_add);
        if let Some(offset) = ending.broken_at {
            self.warnings.push(format!(
                "{name} is cut off or damaged at byte {}. It was read up to there: {}.",
                count(offset as f64),
                plural(ending.frames as usize, "packet")
            ));
        }
        if ending.skipped > 0 {
            let some = plural(ending.skipped as usize, "packet");
            self.warnings.push(format!(
                "Left out of {name}: {some} with no time, in an obsolete block, or of an unknown link type."
            ));
        }
        Ok(())
    }

    fn join(&mut self, name: &str, time: Nanos, listener: &mut Listener) {
        let Some(run) = self.run else { return };
        let is_earlier = time + JOINT.0 < run.end;
        if is_earlier {
            self.warnings.push(format!(
                "{name} begins before the file ahead of it ends, so no connection is followed from one into \
                 the other. Name the parts of one capture oldest first."
            ));
        }
        if is_earlier || time > run.end + JOINT.1 {
            self.end_interval(listener);
            self.end_run();
        }
    }

    /// Counts the time up to `time` as watched.
    pub(super) fn advance(&mut self, time: Nanos, listener: &mut Listener) -> bool {
        let instant = Interval::new(time, time);
        self.run = Some(self.run.map_or(instant, |run| run.hull(instant)));
        self.intervals.as_mut().and_then(|intervals| intervals.advance(time)).is_none_or(listener)
    }

    pub(super) fn add(&mut self, frame: &Frame, listener: &mut Listener) -> bool {
        let goes_on = self.advance(frame.time, listener);
        let Options { ports, hosts, .. } = &self.options;
        let payload = match frame.segment() {
            Some(segment) if self.is_wanted(&segment) => self.follow(&segment, frame.length),
            None if ports.is_empty() && hosts.is_empty() => {
                self.flaws.other_packets += 1;
                Some(0)
            }
            _ => None,
        };
        if let Some(payload) = payload {
            self.volume.add(frame.length, payload);
            self.intervals.iter_mut().for_each(|intervals| intervals.volume.add(frame.length, payload));
        }
        goes_on
    }

    fn is_wanted(&self, segment: &Segment) -> bool {
        let (Options { ports, hosts, .. }, ends) = (&self.options, [segment.source, segment.destination]);
        (ports.is_empty() || ends.iter().any(|end| ports.contains(&end.port())))
            && (hosts.is_empty() || ends.iter().any(|end| hosts.contains(&end.ip())))
    }

    /// Gives the payload's length, unless the packet does not count.
    fn follow(&mut self, segment: &Segment, frame_length: u32) -> Option<u32> {
        let Segment { source, destination, .. } = *segment;
        let (ends, from) =
            if source <= destination { ([source, destination], 0) } else { ([destination, source], 1) };
        let connection = match self.open.get_mut(&ends) {
            Some(connection) if !connection.is_replaced_by(from, segment) => connection,
            _ => {
                self.make_room_for(&ends);
                let connection = Connection::new(ends, self.roles(ends, from, segment), segment.time);
                self.open.entry(ends).or_insert(Box::new(connection))
            }
        };
        if connection.is_copy(from, segment) {
            self.counts_copies.then(|| self.flaws.copied_packets += 1)?;
        } else if let Some(legs) = connection.follow(from, segment, &mut self.held_bytes) {
            if self.paths.len() == MOST_PATHS {
                self.paths.clear();
            }
            let [client, server] = connection.client_and_server();
            self.paths.entry((client.ip(), server)).and_modify(|it| *it = it.least(legs)).or_insert(legs);
        }
        connection.count(from, segment, frame_length);
        self.flaws.truncated_packets += u64::from(segment.payload.len() < segment.length as usize);
        Some(segment.length)
    }

    fn roles(&self, ends: [SocketAddr; 2], from: usize, segment: &Segment) -> Roles {
        let only =
            |is_server: &dyn Fn(usize) -> bool| (0..2).find(|&end| is_server(end) && !is_server(1 - end));
        let known = (segment.has(SYN).then(|| if segment.has(ACK) { from } else { 1 - from }))
            .or_else(|| only(&|end| self.options.ports.contains(&ends[end].port())))
            .or_else(|| only(&|end| self.paths.contains_key(&(ends[1 - end].ip(), ends[end]))))
            .or_else(|| only(&|end| DATABASE_PORTS.contains(&ends[end].port())));
        Roles {
            server: known.unwrap_or(usize::from(ends[1].port() < ends[0].port())),
            are_known: known.is_some(),
        }
    }

    fn make_room_for(&mut self, ends: &[SocketAddr; 2]) {
        if let Some(replaced) = self.open.remove(ends) {
            self.settle(replaced);
        } else if self.open.len() >= MOST_OPEN {
            // Closed ones stay for their last packets. They go first, and open ones only if that frees too little.
            let age = |ends: &[SocketAddr; 2], it: &Connection| (!it.is_closed(), it.span.end, *ends);
            let mut ages: Vec<_> = self.open.iter().map(|(ends, it)| age(ends, it)).collect();
            ages.select_nth_unstable(MOST_OPEN / 8);
            for (is_open, _, ends) in &ages[..MOST_OPEN / 8] {
                self.flaws.forgotten_connections += u64::from(*is_open);
                self.open.remove(ends).into_iter().for_each(|connection| self.settle(connection));
            }
        }
    }

    fn settle(&mut self, mut connection: Box<Connection>) {
        connection.flush(&mut self.held_bytes);
        let [client, server] = connection.client_and_server();
        self.ledger
            .add(connection.report(self.paths.get(&(client.ip(), server)).copied(), self.options.taken_at));
    }

    /// Gives the last interval, which is shorter than the others, if it has packets.
    pub fn end_interval(&mut self, listener: &mut Listener) {
        let last = self.intervals.as_mut().zip(self.run).and_then(|(intervals, run)| intervals.cut(run.end));
        last.filter(|period| period.frames.count > 0).map(listener);
    }

    fn end_run(&mut self) {
        std::mem::take(&mut self.open).into_values().for_each(|connection| self.settle(connection));
        self.paths.clear();
        if let Some(run) = self.run.take() {
            let (hull, length) = self.earlier;
            self.earlier =
                (Some(hull.map_or(run, |hull| hull.hull(run))), length.saturating_add(run.duration()));
        }
    }

    pub fn finish(mut self) -> PacketReport {
        self.end_run();
        self.ledger.finish(self.volume.period(self.earlier.0, self.earlier.1), self.flaws, self.warnings)
    }
}
