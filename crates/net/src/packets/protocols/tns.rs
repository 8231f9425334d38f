//! Oracle's TNS. A call is the DATA packets that a client sends before the server answers.
//!
//! That needs no more than the headers, so it holds under Oracle's native encryption too.

use waitscope_analysis::net::packets::Protocol;

use super::framing::{Counts, Grammar, Role, Stop, first, require};

const HEADER: usize = 8;
/// The largest SDU, and some to spare.
const LONGEST_PACKET: usize = 4 << 20;
/// From this version on, the length after an ACCEPT has four bytes, and not two.
const FIRST_WIDE_VERSION: u16 = 315;

const CONNECT: u8 = 1;
const ACCEPT: u8 = 2;
const DATA: u8 = 6;
const LAST_TYPE: u8 = 15;
const END_OF_FILE: u16 = 0x0040;

/// The messages that agree on the protocol, the data types, and encryption.
const NEGOTIATIONS: [u8; 3] = [1, 2, 0xde];
/// A call, and what rides along with one.
const CALLS: [u8; 2] = [3, 17];

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    Connecting,
    Negotiating,
    #[default]
    Calling,
}

#[derive(Default)]
pub struct Tns {
    phase: Phase,
    is_wide: Option<bool>,
    is_in_call: bool,
    /// It sent what no server does.
    is_surely_client: bool,
}

impl Grammar for Tns {
    fn protocol(&self) -> Protocol {
        Protocol::Tns
    }

    fn read(&mut self, from: Role, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop> {
        let [length @ .., kind, _, _, _] = first::<HEADER>(bytes)?;
        let length = u32::from_be_bytes(length) as usize;
        // In mid-connection, the short form shows by its two zeros.
        let is_wide =
            kind != CONNECT && self.is_wide.unwrap_or(length & 0xffff != 0 || length >> 16 < HEADER);
        let length = if is_wide { length } else { length >> 16 };
        require((HEADER..=LONGEST_PACKET).contains(&length) && (CONNECT..=LAST_TYPE).contains(&kind))?;
        match (from, kind) {
            (Role::Client, CONNECT) => {
                require(length > 26)?;
                let [.., high, low] = first::<10>(bytes)?;
                require((300..400).contains(&u16::from_be_bytes([high, low])))?;
                (self.phase, self.is_surely_client) = (Phase::Connecting, true);
            }
            (Role::Server, ACCEPT) if length >= 10 => {
                let [.., high, low] = first::<10>(bytes)?;
                self.is_wide = Some(u16::from_be_bytes([high, low]) >= FIRST_WIDE_VERSION);
                self.phase = Phase::Negotiating;
                return Ok(length);
            }
            // A long connect string follows its CONNECT as DATA.
            (Role::Client, DATA) if length > 10 && self.phase != Phase::Connecting && !self.is_in_call => {
                let [.., high, low, message] = first::<11>(bytes)?;
                let negotiates = self.phase == Phase::Negotiating && NEGOTIATIONS.contains(&message);
                if !negotiates && u16::from_be_bytes([high, low]) & END_OF_FILE == 0 {
                    counts.calls += 1;
                    self.phase = Phase::Calling;
                }
                self.is_surely_client |= CALLS.contains(&message);
                self.is_in_call = true;
            }
            _ => {}
        }
        self.is_wide = Some(is_wide);
        Ok(length)
    }

    fn is_evident(&self, counts: &Counts, knows_roles: bool) -> bool {
        self.is_surely_client || (knows_roles && counts.calls > 0)
    }

    fn begin_speech(&mut self, _: Role) {
        self.is_in_call = false;
    }

    fn lose_track(&mut self, of: Role) {
        // It may have been the ACCEPT.
        if of == Role::Server && self.phase == Phase::Connecting {
            (self.phase, self.is_wide) = (Phase::Negotiating, None);
        }
    }
}
