//! TLS records, which are only recognised.

use waitscope_analysis::net::packets::Protocol;

use super::framing::{Counts, Grammar, Role, Stop, first, require};

#[derive(Default)]
pub struct Tls {
    has_record: bool,
}

impl Grammar for Tls {
    fn protocol(&self) -> Protocol {
        Protocol::Tls
    }

    fn read(&mut self, _: Role, bytes: &[u8], _: &mut Counts) -> Result<usize, Stop> {
        let [kind, major, minor, high, low] = first(bytes)?;
        require((20..=23).contains(&kind) && major == 3 && minor <= 4)?;
        self.has_record = true;
        Ok(5 + usize::from(u16::from_be_bytes([high, low])))
    }

    fn is_evident(&self, _: &Counts, _: bool) -> bool {
        self.has_record
    }

    fn tells_roles(&self) -> bool {
        false
    }
}
