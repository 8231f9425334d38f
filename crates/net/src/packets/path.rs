//! The network's round trip, as two legs: from the capture to the server and back, and likewise to the client.

use waitscope_analysis::net::packets::Vantage;
use waitscope_model::Nanos;

use super::frame::Segment;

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
    /// The number that acknowledges the latest segment, when that was seen, and whether it is a SYN.
    running: Option<(u32, Nanos, bool)>,
    pub of_syn: Option<Nanos>,
    pub floor: Option<Nanos>,
    /// A NAT or a proxy may acknowledge data by itself, but only the other end can answer it.
    pub quickest_answer: Option<Nanos>,
}

impl Stopwatch {
    pub fn start(&mut self, awaited: u32, time: Nanos, is_syn: bool) {
        self.running = Some((awaited, time, is_syn));
    }

    /// An acknowledgement does not say which copy of a segment it is for.
    pub fn cancel(&mut self) {
        self.running = None;
    }

    /// Takes a segment from the other end, and says whether that timed a SYN.
    pub fn acknowledge(&mut self, segment: &Segment) -> bool {
        let Some((awaited, began, is_syn)) = self.running else { return false };
        let Some(elapsed) = segment.time.checked_sub(began).filter(|_| segment.acknowledged == awaited)
        else {
            return false;
        };
        let lower = |least: &mut Option<Nanos>| *least = Some(least.map_or(elapsed, |it| it.min(elapsed)));
        lower(if is_syn { &mut self.of_syn } else { &mut self.floor });
        if segment.length > 0 && !is_syn {
            lower(&mut self.quickest_answer);
        }
        if segment.length > 0 || is_syn {
            self.cancel();
        }
        is_syn
    }
}

pub fn is_after(sequence: u32, other: u32) -> bool {
    sequence.wrapping_sub(other) as i32 > 0
}
