//! Finds the TCP segment in a frame, however little of it was captured.

use std::net::SocketAddr;

use etherparse::{IpNumber, LaxIpSlice};
use waitscope_model::Nanos;

const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
/// 802.1Q, 802.1ad, and the latter's older number.
const VLAN_TAGS: [u16; 3] = [0x8100, 0x88a8, 0x9100];

pub const FIN: u8 = 0x01;
pub const SYN: u8 = 0x02;
pub const RST: u8 = 0x04;
pub const ACK: u8 = 0x10;

#[derive(Clone, Copy)]
pub enum Link {
    Ethernet,
    Cooked,
    CookedV2,
    Loopback,
    Ip,
}

impl Link {
    /// By its LINKTYPE number.
    pub fn numbered(number: u16) -> Option<Self> {
        Some(match number {
            1 => Self::Ethernet,
            113 => Self::Cooked,
            276 => Self::CookedV2,
            0 | 108 => Self::Loopback,
            12 | 14 | 101 | 228 | 229 => Self::Ip,
            _ => return None,
        })
    }
}

/// Where on the capturing host a frame was seen, as far as the capture says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub interface: u32,
    pub is_outgoing: bool,
}

pub struct Frame<'a> {
    /// Since 1970.
    pub time: Nanos,
    /// On the wire.
    pub length: u32,
    /// The bytes after `data`.
    pub uncaptured: u32,
    pub link: Link,
    pub data: &'a [u8],
    pub place: Place,
}

pub struct Segment<'a> {
    pub time: Nanos,
    pub place: Place,
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub sequence: u32,
    pub acknowledged: u32,
    pub flags: u8,
    pub window: u16,
    /// Of the payload that was sent.
    pub length: u32,
    /// As much of it as was captured.
    pub payload: &'a [u8],
}

impl Segment<'_> {
    pub fn has(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl<'a> Frame<'a> {
    fn ip_packet(&self) -> Option<(&'a [u8], Place)> {
        let Self { data, place, .. } = *self;
        let cooked = |interface, kind: u8| Place { interface, is_outgoing: kind == libc::PACKET_OUTGOING };
        let (mut protocol, mut rest, place) = match self.link {
            Link::Ip => return Some((data, place)),
            // The family's number and byte order vary by system, and the packet names its own version.
            Link::Loopback => return Some((data.get(4..)?, place)),
            Link::Ethernet => (u16_at(data, 12)?, data.get(14..)?, place),
            Link::Cooked => (u16_at(data, 14)?, data.get(16..)?, cooked(place.interface, data[1])),
            Link::CookedV2 => (u16_at(data, 0)?, data.get(20..)?, cooked(u32_at(data, 4)?, data[10])),
        };
        while VLAN_TAGS.contains(&protocol) {
            (protocol, rest) = (u16_at(rest, 2)?, &rest[4..]);
        }
        matches!(protocol, IPV4 | IPV6).then_some((rest, place))
    }

    pub fn segment(&self) -> Option<Segment<'a>> {
        let (packet, place) = self.ip_packet()?;
        let (ip, _) = LaxIpSlice::from_slice(packet).ok()?;
        if ip.payload_ip_number() != IpNumber::TCP || ip.is_fragmenting_payload() {
            return None;
        }
        let tcp = ip.payload().payload;
        let stated = match &ip {
            LaxIpSlice::Ipv4(ip) => Some(ip.header().total_len().into()).filter(|&length| length > 0),
            LaxIpSlice::Ipv6(ip) => {
                Some(usize::from(ip.header().payload_length()) + 40).filter(|&it| it > 40)
            }
        };
        // With segmentation offload, the header may state no length.
        let whole = packet.len() + self.uncaptured as usize;
        let beyond = stated.map_or(whole, |stated| stated.min(whole)).saturating_sub(packet.len());
        // The options may be cut off, which etherparse would refuse.
        let window = u16_at(tcp, 14)?;
        let header = Some(usize::from(tcp[12] >> 4) * 4).filter(|&length| length >= 20)?;
        Some(Segment {
            time: self.time,
            place,
            source: SocketAddr::new(ip.source_addr(), u16_at(tcp, 0)?),
            destination: SocketAddr::new(ip.destination_addr(), u16_at(tcp, 2)?),
            sequence: u32_at(tcp, 4)?,
            acknowledged: u32_at(tcp, 8)?,
            flags: tcp[13],
            window,
            length: u32::try_from((tcp.len() + beyond).checked_sub(header)?).ok()?,
            payload: tcp.get(header..).unwrap_or_default(),
        })
    }
}
