//! Follows one TCP connection.

use std::net::SocketAddr;

use waitscope_analysis::{
    Seconds,
    net::packets::{self, Traffic, Vantage},
};
use waitscope_model::{Interval, MILLISECOND, Nanos};

use super::{
    frame::{ACK, FIN, Place, RST, SYN, Segment},
    path::{Legs, Stopwatch, is_after},
    protocols::{Roles, Talk},
    stream::{Arrival, Piece, Stream},
    turns::End,
};

/// With no handshake to go by, a segment that is later than this was sent again. Wireshark takes the same.
const LONGEST_REORDERING: Nanos = 3 * MILLISECOND;

/// What one end sent.
#[derive(Default)]
struct Sender {
    stream: Stream,
    stopwatch: Stopwatch,
    payload_bytes: u64,
    syn: Option<u32>,
    has_finished: bool,
    /// Where its last news was seen, and how far its sequence and acknowledgement numbers have got.
    latest: Option<(Place, u32, Option<u32>)>,
}

impl Sender {
    /// A host sees a packet on each interface that it passes, but only the first sight tells anything new.
    fn is_copy(&mut self, segment: &Segment) -> bool {
        let end = segment.sequence.wrapping_add(segment.length + u32::from(segment.has(SYN | FIN)));
        let acknowledged = segment.has(ACK).then_some(segment.acknowledged);
        let (place, furthest, received) = self.latest.get_or_insert((segment.place, end, acknowledged));
        if is_after(end, *furthest) {
            (*place, *furthest) = (segment.place, end);
        }
        if acknowledged.is_some_and(|number| received.is_none_or(|known| is_after(number, known))) {
            (*place, *received) = (segment.place, acknowledged);
        }
        *place != segment.place
    }

    fn is_local(&self) -> bool {
        self.latest.is_some_and(|(place, ..)| place.is_outgoing)
    }
}

pub struct Connection {
    ends: [SocketAddr; 2],
    senders: [Sender; 2],
    talk: Talk,
    pub span: Interval,
    packets: u64,
    frame_bytes: u64,
    retransmits: u64,
    reordered: u64,
    was_reset: bool,
}

impl Connection {
    pub fn new(ends: [SocketAddr; 2], roles: Roles, time: Nanos) -> Self {
        Self {
            ends,
            senders: Default::default(),
            talk: Talk::new(roles),
            span: Interval::new(time, time),
            packets: 0,
            frame_bytes: 0,
            retransmits: 0,
            reordered: 0,
            was_reset: false,
        }
    }

    pub fn client_and_server(&self) -> [SocketAddr; 2] {
        let server = self.talk.roles.server;
        [self.ends[1 - server], self.ends[server]]
    }

    pub fn is_closed(&self) -> bool {
        self.was_reset || self.senders.iter().all(|sender| sender.has_finished)
    }

    /// Whether the segment opens another connection between the same ports.
    pub fn is_replaced_by(&self, from: End, segment: &Segment) -> bool {
        let sender = &self.senders[from];
        segment.flags & (SYN | ACK) == SYN && sender.latest.is_some() && sender.syn != Some(segment.sequence)
    }

    pub fn is_copy(&mut self, from: End, segment: &Segment) -> bool {
        self.senders[from].is_copy(segment)
    }

    pub fn count(&mut self, from: End, segment: &Segment, frame_length: u32) {
        self.span = self.span.hull(Interval::new(segment.time, segment.time));
        self.packets += 1;
        self.frame_bytes += u64::from(frame_length);
        self.senders[from].payload_bytes += u64::from(segment.length);
    }

    /// Gives the handshake's legs if the segment ends it. `held` is the bytes that all streams hold.
    pub fn follow(&mut self, from: End, segment: &Segment, held: &mut usize) -> Option<Legs> {
        if segment.has(RST) {
            self.was_reset = true;
            return None;
        }
        let (to, mut ends_handshake) = (1 - from, false);
        if segment.has(ACK) {
            let other = &mut self.senders[to];
            ends_handshake = other.stopwatch.acknowledge(segment);
            // A bare acknowledgement may be captured just before its data.
            if segment.length > 0 || segment.has(FIN) || other.stream.has_hole() {
                other.stream.skip_to(segment.acknowledged, held, &mut |piece| self.talk.add(to, piece));
            }
            self.talk.turns.speakers[to].is_blocked |= segment.window == 0;
        }
        let (sender, mut sequence) = (&mut self.senders[from], segment.sequence);
        let mut is_repeated = segment.has(FIN) && std::mem::replace(&mut sender.has_finished, true);
        if segment.has(SYN) {
            is_repeated = sender.syn.replace(sequence).is_some();
            sequence = sequence.wrapping_add(1);
            sender.stream.begin_at(sequence);
            sender.stopwatch.start(sequence, segment.time, true);
        }
        if segment.length > 0 {
            let (payload, take) =
                ((segment.length, segment.payload), &mut |piece: Piece| self.talk.add(from, piece));
            match sender.stream.add(sequence, segment.time, payload, held, take) {
                Arrival::New => {
                    sender.stopwatch.start(sequence.wrapping_add(segment.length), segment.time, false)
                }
                Arrival::Repeated => is_repeated = true,
                // To learn of a loss and mend it takes a round trip.
                Arrival::Late(since) => {
                    let least = self.handshake().map_or(LONGEST_REORDERING, Legs::round_trip);
                    is_repeated = segment.time.saturating_sub(since) >= least;
                    self.reordered += u64::from(!is_repeated);
                }
                Arrival::Stale => {}
            }
        }
        if is_repeated {
            self.retransmits += 1;
            self.senders[from].stopwatch.cancel();
        }
        ends_handshake.then(|| self.handshake()).flatten()
    }

    /// The client and the server.
    fn by_role(&self) -> [&Sender; 2] {
        let server = self.talk.roles.server;
        [&self.senders[1 - server], &self.senders[server]]
    }

    fn handshake(&self) -> Option<Legs> {
        let [client, server] = self.by_role();
        Some(Legs { server: client.stopwatch.of_syn?, client: server.stopwatch.of_syn? })
    }

    /// Where the capture was taken, if the packets themselves say so.
    fn evident_vantage(&self) -> Option<Vantage> {
        let [first, second] = self.ends.map(|end| end.ip());
        match self.by_role().map(Sender::is_local) {
            _ if first == second || first.is_loopback() => Some(Vantage::Loopback),
            [false, true] => Some(Vantage::Server),
            [true, false] => Some(Vantage::Client),
            _ => None,
        }
    }

    /// Takes what still waits, which may yet settle who the server is.
    pub fn flush(&mut self, held: &mut usize) {
        for (end, sender) in self.senders.iter_mut().enumerate() {
            sender.stream.flush(held, &mut |piece| self.talk.add(end, piece));
        }
        self.talk.end();
    }

    /// `handshakes` is the least of those between the same hosts.
    pub fn report(&self, handshakes: Option<Legs>, stated: Option<Vantage>) -> packets::Connection {
        let [client, server] = self.by_role();
        let floors = [client, server].map(|sender| sender.stopwatch.floor);
        let [to_server, to_client] =
            [client, server].map(|it| it.stopwatch.quickest_answer.unwrap_or(Nanos::MAX));
        let legs =
            handshakes.or(self.handshake()).map(|it| it.least(Legs { server: to_server, client: to_client }));
        let taken_at = self.evident_vantage().or(stated).or(legs.map(Legs::vantage));
        let floor = match (taken_at, floors) {
            (Some(Vantage::Server), [_, floor]) | (Some(Vantage::Client), [floor, _]) => floor,
            (Some(Vantage::Loopback), _) => None,
            (_, [first, second]) => first.zip(second).map(|(first, second)| first.saturating_add(second)),
        };
        let is_remote = matches!(taken_at, Some(Vantage::Client | Vantage::Between));
        let way = legs.map(|legs| legs.server).or(floors[0]).filter(|_| is_remote).unwrap_or(0);

        let (turns, roles) = (&self.talk.turns, self.talk.roles);
        let (asking, answering) = (turns.speakers[1 - roles.server], turns.speakers[roles.server]);
        let moved = way.saturating_mul(answering.timed_answers).min(answering.before);
        let seconds = |nanos: Nanos| Seconds(nanos.into());
        let mut traffic = Traffic {
            connection_count: 1,
            packets: self.packets,
            frame_bytes: self.frame_bytes,
            request_bytes: client.payload_bytes,
            reply_bytes: server.payload_bytes,
            turns: answering.answers,
            server_s: seconds(answering.before - moved + answering.during),
            reply_s: seconds(answering.during),
            longest_wait_s: answering.longest_before.map(|wait| seconds(wait.saturating_sub(way))),
            client_and_network_s: seconds(asking.before + asking.during + turns.paused + moved),
            unaccounted_s: seconds(turns.unaccounted),
            estimated: moved > 0,
            round_trip_s: legs.map(Legs::round_trip).or(floor).map(seconds),
            handshake_s: self.handshake().map(|legs| seconds(legs.round_trip())),
            floor_s: floor.map(seconds),
            round_trip_is_upper_bound: legs.is_none() && floor.is_some(),
            retransmits: self.retransmits,
            reordered: self.reordered,
            missed_bytes: client.stream.missed_bytes + server.stream.missed_bytes,
            ..Traffic::default()
        };
        let (protocol, encrypted) = self.talk.report(way, &mut traffic);
        let [client, server] = self.client_and_server();
        let (roles_are_guessed, duration_s) = (!roles.are_known, seconds(self.span.duration()));
        packets::Connection {
            client,
            server,
            roles_are_guessed,
            protocol,
            encrypted,
            taken_at,
            duration_s,
            traffic,
        }
    }
}
