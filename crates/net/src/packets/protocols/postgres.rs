//! PostgreSQL's protocol 3. A call is a Query, a Sync or a FunctionCall: what a ReadyForQuery answers.

use waitscope_analysis::net::packets::Protocol;

use super::framing::{Counts, Grammar, Role, Stop, first, require};

const CLIENT_TAGS: &[u8] = b"BDEPSQCHXFdcfp";
const SERVER_TAGS: &[u8] = b"DCZT12EN3nstIASRKGHWdcVv";
const LONGEST_MESSAGE: usize = 1 << 30;
const LONGEST_STARTUP: usize = 4 + 10_000;
/// A CopyData in which a standby tells how far it has come.
const PROGRESS_BYTES: usize = 39;
const CANCEL: u32 = 80_877_102;
const ASKS_FOR_TLS: u32 = 80_877_103;
const ASKS_FOR_GSSAPI: u32 = 80_877_104;

#[derive(Default)]
pub struct Postgres {
    is_evident: bool,
    /// The answer to that is a single byte.
    asked_for_encryption: bool,
    unanswered: u64,
    is_ready: bool,
    /// Since the last ReadyForQuery. To log in or to prepare a statement is no transaction.
    has_executed: bool,
    syncs_since_execute: u64,
    /// Syncs that were counted, and that the server ignored during a COPY. As many later ones take their place.
    ignored_syncs: u64,
    is_replicating: bool,
}

fn tagged(bytes: &[u8], tags: &[u8]) -> Result<(u8, usize), Stop> {
    let [tag, length @ ..] = first::<5>(bytes)?;
    let length = u32::from_be_bytes(length) as usize;
    require(tags.contains(&tag) && (4..=LONGEST_MESSAGE).contains(&length))?;
    Ok((tag, 1 + length))
}

impl Postgres {
    fn startup(&mut self, bytes: &[u8]) -> Result<usize, Stop> {
        let header = u64::from_be_bytes(first(bytes)?);
        let (length, code) = ((header >> 32) as usize, header as u32);
        require((8..=LONGEST_STARTUP).contains(&length))?;
        require(code >> 16 == 3 || (CANCEL..=ASKS_FOR_GSSAPI).contains(&code))?;
        self.asked_for_encryption = matches!(code, ASKS_FOR_TLS | ASKS_FOR_GSSAPI);
        self.is_evident = true;
        Ok(length)
    }

    fn request(&mut self, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop> {
        let (tag, length) = tagged(bytes, CLIENT_TAGS)?;
        require(tag != b'S' || length == 5)?;
        // Its first position in the log starts with a zero, which no text for a COPY has.
        self.is_replicating |=
            (tag, length) == (b'd', PROGRESS_BYTES) && matches!(first::<7>(bytes)?, [.., b'r', 0]);
        self.is_ready = false;
        self.is_evident |= self.is_replicating || matches!(tag, b'Q' | b'S' | b'P' | b'B');
        match tag {
            b'Q' | b'E' => self.syncs_since_execute = 0,
            b'S' => self.syncs_since_execute += 1,
            b'c' | b'f' => {
                self.ignored_syncs += std::mem::take(&mut self.syncs_since_execute).min(self.unanswered);
            }
            _ => {}
        }
        if tag == b'S' && self.ignored_syncs > 0 {
            self.ignored_syncs -= 1;
        } else if matches!(tag, b'Q' | b'S' | b'F') {
            counts.calls += 1;
            self.unanswered += 1;
        }
        Ok(length)
    }

    fn reply(&mut self, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop> {
        let (tag, length) = tagged(bytes, SERVER_TAGS)?;
        match tag {
            b'Z' => {
                require(length == 6)?;
                let [.., status] = first::<6>(bytes)?;
                require(matches!(status, b'I' | b'T' | b'E'))?;
                let had_work = std::mem::take(&mut self.has_executed) || counts.is_in_transaction;
                counts.is_in_transaction = status != b'I';
                counts.transactions += u64::from(had_work && !counts.is_in_transaction);
                self.unanswered = self.unanswered.saturating_sub(1);
                (self.is_ready, self.is_replicating) = (true, false);
            }
            b'W' => self.is_replicating = true,
            b'C' | b'E' | b's' | b'V' => (self.has_executed, self.is_ready) = (true, false),
            _ => {}
        }
        Ok(length)
    }
}

impl Grammar for Postgres {
    fn protocol(&self) -> Protocol {
        Protocol::PostgreSql
    }

    fn read(&mut self, from: Role, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop> {
        match (from, first(bytes)?) {
            (Role::Client, [0]) => self.startup(bytes),
            (Role::Client, _) => self.request(bytes, counts),
            (Role::Server, [answer @ (b'S' | b'G' | b'N')]) if self.asked_for_encryption => {
                (self.asked_for_encryption, counts.is_encrypted) = (false, answer != b'N');
                Ok(1)
            }
            (Role::Server, _) => self.reply(bytes, counts),
        }
    }

    fn is_evident(&self, _: &Counts, _: bool) -> bool {
        self.is_evident
    }

    fn shows_transactions(&self) -> bool {
        true
    }

    fn owes_nothing(&self) -> bool {
        self.is_ready && self.unanswered == 0
    }

    fn is_streaming(&self) -> bool {
        self.is_replicating
    }

    fn lose_track(&mut self, _: Role) {
        (self.unanswered, self.ignored_syncs, self.is_ready) = (0, 0, false);
    }
}
