//! A Perfetto trace: each row of the profile as a graph of active sessions, and single calls and events as slices.

mod messages;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use messages::{Annotation, BEGIN, COUNT, Counter, END, Event, Packet, Trace, Track};
use prost::Message;
use waitscope_analysis::export::{Content, Item, Slice};
use waitscope_analysis::statement_id;
use waitscope_model::Work;

use super::Exporter;
use crate::columns::pid_name;
use crate::units::shortened;

/// Graphs are summed in whole numbers, of which this many are one session, so that they come back to zero exactly.
const ONE_SESSION: i128 = 1 << 50;
/// Time that is given for an instant is spread over this.
const SHORTEST_INTERVAL: i128 = 1_000_000;
const CHARACTERS_OF_NAME: usize = 200;

/// Slices on one track must nest, so those that overlap otherwise take further tracks of the same name.
struct Lane {
    track: u64,
    /// The ends of the slices that a next one could lie in, outermost first.
    open: Vec<i128>,
    earliest: i128,
}

impl Lane {
    fn takes(&mut self, start: i128, end: i128) -> bool {
        while let Some(ended) = self.open.pop_if(|end| *end <= start) {
            self.earliest = self.earliest.max(ended);
        }
        let fits = start >= self.earliest && self.open.last().is_none_or(|&outer| end <= outer);
        if fits {
            self.open.push(end);
            self.earliest = start;
        }
        fits
    }
}

pub struct Perfetto<W> {
    out: W,
    last_track: u64,
    /// By parent and name.
    tracks: HashMap<(Option<u64>, String), u64>,
    lanes: HashMap<(u64, &'static str), Vec<Lane>>,
    /// By how much each graph changes at each instant.
    steps: BTreeMap<(u64, i128), i128>,
}

impl<W: Write> Perfetto<W> {
    pub fn new(out: W) -> Self {
        Self { out, last_track: 0, tracks: HashMap::new(), lanes: HashMap::new(), steps: BTreeMap::new() }
    }

    fn write(&mut self, packet: Packet) -> io::Result<()> {
        self.out.write_all(&Trace { packet: Some(Packet { sequence: 1, ..packet }) }.encode_to_vec())
    }

    fn event(&mut self, at: i128, event: Event) -> io::Result<()> {
        let timestamp = Some(at.clamp(0, i64::MAX.into()) as u64);
        self.write(Packet { timestamp, event: Some(event), ..Packet::default() })
    }

    fn new_track(&mut self, parent: Option<u64>, name: &str, counter: Option<Counter>) -> io::Result<u64> {
        self.last_track += 1;
        let track = Track { id: self.last_track, name: name.to_owned(), parent, counter };
        self.write(Packet { track: Some(track), ..Packet::default() }).map(|()| self.last_track)
    }

    fn track(&mut self, parent: Option<u64>, name: String, counter: Option<Counter>) -> io::Result<u64> {
        let key = (parent, name);
        if let Some(&known) = self.tracks.get(&key) {
            return Ok(known);
        }
        let track = self.new_track(parent, &key.1, counter)?;
        Ok(*self.tracks.entry(key).or_insert(track))
    }

    fn instance(&mut self, Item { source, .. }: &Item) -> io::Result<u64> {
        let host = source.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        let instance = source.instance.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
        self.track(None, format!("{}{host}{instance}", source.engine), None)
    }

    fn lane(&mut self, item: &Item, kind: &'static str) -> io::Result<u64> {
        let name = item.session.map_or("No session".to_owned(), |it| {
            let pid = pid_name(it.pid, it.serial, it.host_pid).unwrap_or_default();
            format!("Session {pid} ({})", it.application.as_ref().unwrap_or(&it.role))
        });
        let instance = self.instance(item)?;
        let session = self.track(Some(instance), name, None)?;
        let lanes = self.lanes.entry((session, kind)).or_default();
        if let Some(track) =
            lanes.iter_mut().find_map(|it| it.takes(item.start, item.end).then_some(it.track))
        {
            return Ok(track);
        }
        let track = self.new_track(Some(session), kind, None)?;
        let lane = Lane { track, open: vec![item.end], earliest: item.start };
        self.lanes.entry((session, kind)).or_default().push(lane);
        Ok(track)
    }

    fn slice(&mut self, item: &Item, kind: &'static str, slice: &Slice) -> io::Result<()> {
        let track = self.lane(item, kind)?;
        let id = item.statement.map(|it| ("statement".to_owned(), statement_id(it.fingerprint)));
        let facts = slice.facts.iter().cloned().chain(id);
        let begin = Event {
            annotations: facts.map(|(name, value)| Annotation { name, value: Some(value) }).collect(),
            kind: BEGIN,
            track,
            category: slice.layer.clone(),
            name: shortened(&slice.name, CHARACTERS_OF_NAME),
            value: None,
        };
        self.event(item.start, begin)?;
        self.event(item.end, Event { kind: END, track, ..Event::default() })
    }
}

impl<W: Write + Send> Exporter for Perfetto<W> {
    fn add(&mut self, item: &Item) -> io::Result<()> {
        match &item.content {
            Content::Time(time) if time.work == Work::Call => {
                let instance = self.instance(item)?;
                let group = self.track(Some(instance), "Active sessions".to_owned(), None)?;
                let name = format!("{}: {}", time.row.class, time.row.name);
                let graph = self.track(Some(group), name, Some(Counter { unit: "sessions".to_owned() }))?;
                let length = (item.end - item.start).max(SHORTEST_INTERVAL);
                let sessions = i128::from(time.nanos) * ONE_SESSION / length;
                *self.steps.entry((graph, item.start)).or_default() += sessions;
                *self.steps.entry((graph, item.start + length)).or_default() -= sessions;
                Ok(())
            }
            Content::Call(slice) => self.slice(item, "Slow calls", slice),
            Content::Event(slice) => self.slice(item, "Events", slice),
            Content::Time(_) | Content::Counter(..) => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut level = 0;
        for ((track, at), step) in std::mem::take(&mut self.steps) {
            level += step;
            let value = Some(level as f64 / ONE_SESSION as f64);
            self.event(at, Event { kind: COUNT, track, value, ..Event::default() })?;
        }
        self.out.flush()
    }
}
