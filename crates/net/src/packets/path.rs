//! The network's round trip, as two legs: from the capture to the server and back, and likewise to the client.

use waitscope_analysis::net::packets::Vantage;
use waitscope_model::Nanos;

/// A kernel answers a SYN within this.
const LOCAL_ANSWER: Nanos = 100_000;

#[derive(Clone, Copy)]
pub struct Legs {
    pub server: Nanos,
    pub client: Nanos,
}

impl Legs {
    pub fn round_trip(self) -> Nanos {
        self.server.saturating_add(self.client)
    }

    pub fn least(self, other: Self) -> Self {
        Self { server: self.server.min(other.server), client: self.client.min(other.client) }
    }

    /// Only for legs that kernels answered, which hold no program's time.
    pub fn vantage(self) -> Vantage {
        if self.client < self.server / 4 {
            Vantage::Client
        } else if self.server < self.client / 4 || self.server <= LOCAL_ANSWER {
            Vantage::Server
        } else {
            Vantage::Between
        }
    }
}

/// Times how long one end's segments take to be acknowledged.
#[derive(Default)]
pub struct Stopwatch {
    /// The number that acknowledges the latest segment, and when that was seen.
    running: Option<(u32, Nanos, bool)>,
    pub of_syn: Option<Nanos>,
    pub floor: Option<Nanos>,
}

impl Stopwatch {
    pub fn start(&mut self, awaited: u32, time: Nanos, is_syn: bool) {
        self.running = Some((awaited, time, is_syn));
    }

    /// An acknowledgement does not say which copy of a segment it is for.
    pub fn cancel(&mut self) {
        self.running = None;
    }

    /// Says whether that timed a SYN.
    pub fn acknowledge(&mut self, sequence: u32, time: Nanos) -> bool {
        let Some((awaited, began, is_syn)) = self.running.take_if(|it| !is_after(it.0, sequence)) else {
            return false;
        };
        let Some(elapsed) = time.checked_sub(began).filter(|_| awaited == sequence) else { return false };
        let least = if is_syn { &mut self.of_syn } else { &mut self.floor };
        *least = Some(least.map_or(elapsed, |least| least.min(elapsed)));
        is_syn
    }
}

pub fn is_after(sequence: u32, other: u32) -> bool {
    sequence.wrapping_sub(other) as i32 > 0
}
