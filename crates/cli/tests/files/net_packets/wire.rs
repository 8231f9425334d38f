//! Makes TCP connections up, and writes them as capture files.

use std::net::{IpAddr, SocketAddr};

pub const FIN: u8 = 0x01;
pub const SYN: u8 = 0x02;
pub const ACK: u8 = 0x10;
pub const MICROSECOND: u64 = 1000;
const MSS: usize = 1448;
const START: u64 = 1_700_000_000_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Client,
    Server,
}

#[derive(Clone, Debug)]
pub struct Packet {
    pub time: u64,
    pub side: Side,
    pub ends: [SocketAddr; 2],
    pub sequence: u32,
    pub acknowledged: u32,
    pub flags: u8,
    pub window: u16,
    pub payload: Vec<u8>,
}

pub struct Session {
    /// The client and the server.
    ends: [SocketAddr; 2],
    next: [u32; 2],
    pub time: u64,
    pub packets: Vec<Packet>,
}

impl Session {
    /// The numbers of both ends soon wrap.
    pub fn between(client: &str, server: &str) -> Self {
        let ends = [client, server].map(|end| end.parse().unwrap());
        Self { ends, next: [u32::MAX - 100, u32::MAX - 2000], time: START, packets: Vec::new() }
    }

    pub fn on(port: u16) -> Self {
        Self::between("192.0.2.7:40000", &format!("192.0.2.1:{port}"))
    }

    /// So many microseconds after the packet before.
    pub fn send(&mut self, side: Side, after: u64, flags: u8, payload: &[u8]) -> &mut Self {
        let (own, other) = (side as usize, 1 - side as usize);
        self.time += after * MICROSECOND;
        self.packets.push(Packet {
            time: self.time,
            side,
            ends: [self.ends[own], self.ends[other]],
            sequence: self.next[own],
            acknowledged: if flags & ACK == 0 { 0 } else { self.next[other] },
            flags,
            window: 60_000,
            payload: payload.to_vec(),
        });
        self.next[own] =
            self.next[own].wrapping_add(payload.len() as u32 + u32::from(flags & (SYN | FIN) != 0));
        self
    }

    /// With the microseconds from the capture to each end and back.
    pub fn open(&mut self, to_server: u64, to_client: u64) -> &mut Self {
        self.send(Side::Client, 0, SYN, &[]).send(Side::Server, to_server, SYN | ACK, &[]);
        self.send(Side::Client, to_client, ACK, &[])
    }

    pub fn say(&mut self, side: Side, after: u64, bytes: &[u8]) -> &mut Self {
        for (index, part) in bytes.chunks(MSS).enumerate() {
            self.send(side, if index == 0 { after } else { 0 }, ACK, part);
        }
        self
    }

    pub fn play(&mut self, speeches: &[(Side, Vec<u8>)]) -> &mut Self {
        speeches.iter().for_each(|(side, bytes)| _ = self.say(*side, 500, bytes));
        self
    }

    pub fn close(&mut self) -> &mut Self {
        self.send(Side::Client, 10, FIN | ACK, &[]).send(Side::Server, 10, FIN | ACK, &[]);
        self.send(Side::Client, 10, ACK, &[])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Ethernet,
    Vlan,
    TwoVlans,
    Cooked,
    CookedV2,
    Null,
    Loop,
    Raw,
}

impl Link {
    fn number(self) -> u16 {
        match self {
            Self::Ethernet | Self::Vlan | Self::TwoVlans => 1,
            Self::Cooked => 113,
            Self::CookedV2 => 276,
            Self::Null => 0,
            Self::Loop => 108,
            Self::Raw => 101,
        }
    }
}

impl Packet {
    fn ip(&self) -> Vec<u8> {
        let [from, to] = self.ends;
        let tcp = [
            &from.port().to_be_bytes()[..],
            &to.port().to_be_bytes(),
            &self.sequence.to_be_bytes(),
            &self.acknowledged.to_be_bytes(),
            &[0x60, self.flags],
            &self.window.to_be_bytes(),
            &[0, 0, 0, 0, 1, 1, 1, 1],
            &self.payload,
        ]
        .concat();
        let length = |header: usize| ((header + tcp.len()) as u16).to_be_bytes();
        match (from.ip(), to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => [
                &[0x45, 0],
                &length(20)[..],
                &[0, 0, 0x40, 0, 64, 6, 0, 0],
                &from.octets(),
                &to.octets(),
                &tcp,
            ]
            .concat(),
            // With an empty header of destination options.
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                let options = [6, 0, 1, 4, 0, 0, 0, 0];
                [&[0x60, 0, 0, 0], &length(8)[..], &[60, 64], &from.octets(), &to.octets(), &options, &tcp]
                    .concat()
            }
            _ => unreachable!(),
        }
    }

    /// Cooked frames are those that the server's host sees.
    pub fn frame(&self, link: Link) -> Vec<u8> {
        let (kind, family) = if self.ends[0].is_ipv4() { ([8, 0], 2) } else { ([0x86, 0xdd], 24) };
        let (addresses, direction) = ([2; 12], if self.side == Side::Server { 4 } else { 0 });
        let mut frame = match link {
            Link::Ethernet => [&addresses[..], &kind].concat(),
            Link::Vlan => [&addresses[..], &[0x81, 0, 0, 7], &kind].concat(),
            Link::TwoVlans => [&addresses[..], &[0x88, 0xa8, 0, 9, 0x81, 0, 0, 7], &kind].concat(),
            Link::Cooked => [&[0, direction, 0, 1, 0, 6], &addresses[..8], &kind].concat(),
            Link::CookedV2 => [&kind[..], &[0, 0, 0, 0, 0, 3, 0, 1, direction, 6], &addresses[..8]].concat(),
            Link::Null => vec![family, 0, 0, 0],
            Link::Loop => vec![0, 0, 0, family],
            Link::Raw => Vec::new(),
        };
        frame.extend(self.ip());
        if link.number() == 1 {
            frame.resize(frame.len().max(60), 0);
        }
        frame
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub link: Link,
    pub is_pcapng: bool,
    pub is_big_endian: bool,
    pub has_nanoseconds: bool,
    pub snap_length: u32,
}

pub const PLAIN: Layout = Layout {
    link: Link::Ethernet,
    is_pcapng: false,
    is_big_endian: false,
    has_nanoseconds: false,
    snap_length: 65535,
};

impl Layout {
    fn words(self, words: &[u32]) -> Vec<u8> {
        words
            .iter()
            .flat_map(|word| if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() })
            .collect()
    }

    /// Two 16-bit fields as one word.
    fn pair(self, first: u16, second: u16) -> u32 {
        let (high, low) = if self.is_big_endian { (first, second) } else { (second, first) };
        u32::from(high) << 16 | u32::from(low)
    }

    pub fn block(self, kind: u32, fields: &[u32], data: &[u8]) -> Vec<u8> {
        let padding = vec![0; data.len().wrapping_neg() % 4];
        let length = (12 + 4 * fields.len() + data.len() + padding.len()) as u32;
        [&self.words(&[kind, length])[..], &self.words(fields), data, &padding, &self.words(&[length])]
            .concat()
    }

    pub fn header(self) -> Vec<u8> {
        if !self.is_pcapng {
            let magic = if self.has_nanoseconds { 0xa1b2_3c4d } else { 0xa1b2_c3d4 };
            return self.words(&[magic, self.pair(2, 4), 0, 0, self.snap_length, self.link.number().into()]);
        }
        let section = self.block(0x0a0d_0d0a, &[0x1a2b_3c4d, self.pair(1, 0), u32::MAX, u32::MAX], &[]);
        let interface = [self.pair(self.link.number(), 0), self.snap_length, self.pair(9, 1)];
        [section, self.block(1, &interface, &[if self.has_nanoseconds { 9 } else { 6 }])].concat()
    }

    pub fn record(self, time: u64, frame: &[u8]) -> Vec<u8> {
        let captured = &frame[..frame.len().min(self.snap_length as usize)];
        let (kept, whole) = (captured.len() as u32, frame.len() as u32);
        let (ticks, second) =
            if self.has_nanoseconds { (time, 1_000_000_000) } else { (time / 1000, 1_000_000) };
        match self.is_pcapng {
            true => self.block(6, &[0, (ticks >> 32) as u32, ticks as u32, kept, whole], captured),
            false => {
                [&self.words(&[(ticks / second) as u32, (ticks % second) as u32, kept, whole]), captured]
                    .concat()
            }
        }
    }

    /// A pcapng block that tells of dropped packets.
    pub fn statistics(self, dropped: u32) -> Vec<u8> {
        let count = if self.is_big_endian { [0, dropped] } else { [dropped, 0] };
        self.block(5, &[0, 0, 0, self.pair(5, 8), count[0], count[1]], &[])
    }

    pub fn file(self, packets: &[Packet]) -> Vec<u8> {
        let records = packets.iter().flat_map(|packet| self.record(packet.time, &packet.frame(self.link)));
        self.header().into_iter().chain(records).collect()
    }
}
