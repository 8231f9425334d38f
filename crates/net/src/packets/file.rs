//! The frames of a pcap or pcapng file.

use std::io::{ErrorKind, Read};

use pcap_parser::{
    Block, InterfaceDescriptionBlock, OptionCode, PcapHeader, PcapNGOption, nom, traits::PcapNGPacketBlock,
};
use waitscope_model::{Nanos, SECOND};

use super::{
    Error,
    frame::{Frame, Link, Place},
};

const BUFFER: usize = 256 << 10;
/// A damaged length may ask for gigabytes.
const LONGEST_RECORD: usize = 16 << 20;
const MOST_INTERFACES: usize = 1 << 16;
const OBSOLETE_PACKET: u32 = 2;
const PACKET_FLAGS: OptionCode = OptionCode(2);

#[derive(Clone, Copy)]
pub enum Format {
    Pcap,
    Pcapng,
}

impl Format {
    pub fn of(head: &[u8]) -> Option<Self> {
        match u32::from_le_bytes(*head.first_chunk()?) {
            0xa1b2_c3d4 | 0xa1b2_3c4d | 0xa1b2_cd34 | 0xd4c3_b2a1 | 0x4d3c_b2a1 => Some(Self::Pcap),
            0x0a0d_0d0a => Some(Self::Pcapng),
            _ => None,
        }
    }
}

/// What there is to say of a file besides its frames.
#[derive(Default)]
pub struct Ending {
    pub frames: u64,
    /// The offset of the first record that could not be read.
    pub broken_at: Option<u64>,
    pub dropped: Option<u64>,
    /// Frames that have no time, or whose block or link type is not read.
    pub skipped: u64,
    unknown_link: Option<u16>,
}

struct Interface {
    link: u16,
    ticks_per_second: u128,
    offset_seconds: i64,
    dropped: Option<u64>,
}

enum Fault {
    NeedsMore,
    Damaged,
}

impl<E> From<nom::Err<E>> for Fault {
    fn from(error: nom::Err<E>) -> Self {
        if error.is_incomplete() { Self::NeedsMore } else { Self::Damaged }
    }
}

#[derive(Default)]
struct Parser {
    header: Option<PcapHeader>,
    is_big_endian: bool,
    interfaces: Vec<Interface>,
    ending: Ending,
}

/// Gives each frame to `take`, until that returns false.
pub fn read(input: &mut dyn Read, mut take: impl FnMut(&Frame) -> bool) -> Result<Ending, Error> {
    let mut buffer = Vec::new();
    input.take(4).read_to_end(&mut buffer).map_err(Error::Reading)?;
    let Some(format) = Format::of(&buffer) else {
        input.take(4096).read_to_end(&mut buffer).map_err(Error::Reading)?;
        return Err(if buffer.is_empty() { Error::Empty } else { Error::NotACapture(buffer) });
    };
    let (mut parser, mut start, mut end, mut offset) = (Parser::default(), 0, buffer.len(), 0);
    buffer.append(&mut vec![0; BUFFER - end]);
    loop {
        let bytes = &buffer[start..end];
        let record = match format {
            Format::Pcap => parser.record(bytes),
            Format::Pcapng => parser.block(bytes),
        };
        match record {
            Ok((rest, frame)) => {
                let length = bytes.len() - rest.len();
                (start, offset) = (start + length, offset + length as u64);
                if frame.is_some_and(|frame| !take(&frame)) {
                    break;
                }
                continue;
            }
            Err(Fault::NeedsMore) if bytes.len() < LONGEST_RECORD => {
                buffer.copy_within(start..end, 0);
                (start, end) = (0, end - start);
                buffer.resize(buffer.len().max(2 * end), 0);
                match input.read(&mut buffer[end..]) {
                    Ok(0) if end == 0 => break,
                    Ok(0) => {}
                    Ok(length) => {
                        end += length;
                        continue;
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    Err(error) => return Err(Error::Reading(error)),
                }
            }
            Err(_) => {}
        }
        parser.ending.broken_at = Some(offset);
        break;
    }
    parser.end_section();
    match parser.ending {
        Ending { broken_at: Some(0), .. } => Err(Error::Header),
        Ending { frames: 0, unknown_link: Some(link), .. } => Err(Error::LinkType(link)),
        ending => Ok(ending),
    }
}

type Parsed<'a> = Result<(&'a [u8], Option<Frame<'a>>), Fault>;

impl Parser {
    fn record<'a>(&mut self, bytes: &'a [u8]) -> Parsed<'a> {
        let Some(header) = &self.header else {
            let (rest, header) = pcap_parser::parse_pcap_header(bytes)?;
            self.header = Some(header);
            return Ok((rest, None));
        };
        let (rest, record) = match (header.is_modified_format(), header.is_bigendian()) {
            (true, _) => pcap_parser::parse_pcap_frame_modified(bytes)?,
            (_, true) => pcap_parser::parse_pcap_frame_be(bytes)?,
            _ => pcap_parser::parse_pcap_frame(bytes)?,
        };
        let fraction = u64::from(record.ts_usec) * if header.is_nanosecond_precision() { 1 } else { 1000 };
        // Records have no checksum. A crash leaves zeros, and a lost byte leaves nonsense.
        if record.origlen == 0 || record.origlen as usize > LONGEST_RECORD || fraction > SECOND {
            return Err(Fault::Damaged);
        }
        let time = u64::from(record.ts_sec) * SECOND + fraction;
        // The upper bits tell of checksums at the frames' ends.
        Ok((rest, self.frame(header.network.0 as u16, time, record.origlen, record.data, Place::default())))
    }

    fn block<'a>(&mut self, bytes: &'a [u8]) -> Parsed<'a> {
        let parse =
            if self.is_big_endian { pcap_parser::parse_block_be } else { pcap_parser::parse_block_le };
        let (rest, block) = parse(bytes)?;
        match block {
            Block::SectionHeader(section) => {
                self.end_section();
                self.is_big_endian = section.big_endian();
            }
            Block::InterfaceDescription(_) if self.interfaces.len() == MOST_INTERFACES => {
                return Err(Fault::Damaged);
            }
            Block::InterfaceDescription(it) => {
                self.interfaces.push(self.interface(&it).ok_or(Fault::Damaged)?)
            }
            Block::InterfaceStatistics(statistics) => {
                let counts = [OptionCode::IsbIfDrop, OptionCode::IsbOsDrop];
                let dropped = counts.iter().filter_map(|&code| self.number(&statistics.options, code));
                let dropped = dropped.reduce(u64::saturating_add);
                self.interfaces.get_mut(statistics.if_id as usize).ok_or(Fault::Damaged)?.dropped = dropped;
            }
            Block::EnhancedPacket(packet) => {
                let interface = self.interfaces.get(packet.if_id as usize).ok_or(Fault::Damaged)?;
                let ticks = u128::from(packet.ts_high) << 32 | u128::from(packet.ts_low);
                let time = (ticks * u128::from(SECOND) / interface.ticks_per_second) as i128
                    + i128::from(interface.offset_seconds) * i128::from(SECOND);
                let time =
                    i64::try_from(time).ok().and_then(|it| it.try_into().ok()).ok_or(Fault::Damaged)?;
                let is_outgoing = self.number(&packet.options, PACKET_FLAGS).is_some_and(|it| it & 3 == 2);
                let data = &packet.data[..packet.packet_data().len()];
                let place = Place { interface: packet.if_id, is_outgoing };
                return Ok((rest, self.frame(interface.link, time, packet.origlen, data, place)));
            }
            Block::SimplePacket(_) => self.ending.skipped += 1,
            // The parser gives this number as little-endian, whatever the file is.
            Block::Unknown(it) if [it.block_type, it.block_type.swap_bytes()].contains(&OBSOLETE_PACKET) => {
                self.ending.skipped += 1
            }
            _ => {}
        }
        Ok((rest, None))
    }

    fn interface(&self, block: &InterfaceDescriptionBlock) -> Option<Interface> {
        let base: u128 = if block.if_tsresol & 0x80 == 0 { 10 } else { 2 };
        Some(Interface {
            link: block.linktype.0 as u16,
            ticks_per_second: base.checked_pow((block.if_tsresol & 0x7f).into())?,
            offset_seconds: self.number(&block.options, OptionCode::IfTsoffset).unwrap_or(0) as i64,
            dropped: None,
        })
    }

    /// The parser's own accessors take every file for little-endian.
    fn number(&self, options: &[PcapNGOption], code: OptionCode) -> Option<u64> {
        let bytes = options.iter().find(|option| option.code == code)?.as_bytes().ok()?.iter();
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(if self.is_big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) })
    }

    fn end_section(&mut self) {
        let dropped = self.interfaces.drain(..).filter_map(|interface| interface.dropped);
        self.ending.dropped = dropped.chain(self.ending.dropped).reduce(u64::saturating_add);
    }

    fn frame<'a>(
        &mut self,
        link: u16,
        time: Nanos,
        length: u32,
        data: &'a [u8],
        place: Place,
    ) -> Option<Frame<'a>> {
        let Some(link) = Link::numbered(link) else {
            self.ending.unknown_link = Some(link);
            self.ending.skipped += 1;
            return None;
        };
        self.ending.frames += 1;
        let uncaptured = length.saturating_sub(data.len() as u32);
        Some(Frame { time, length, uncaptured, link, data, place })
    }
}
