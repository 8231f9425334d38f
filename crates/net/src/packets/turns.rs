//! Divides a connection's time by who spoke last and who speaks next.
//!
//! It treats both ends alike, since which is the server may be known only later.

use waitscope_model::Nanos;

use super::stream::Piece;

/// One of a connection's two ends: 0 or 1.
pub type End = usize;

#[derive(Clone, Copy, Default)]
pub struct Speaker {
    /// How often it spoke after the other end.
    pub answers: u64,
    /// The answers whose wait is known, that wait, and the longest.
    pub timed_answers: u64,
    pub before: Nanos,
    pub longest_before: Option<Nanos>,
    /// From its first byte to its last, each time.
    pub during: Nanos,
    /// The other end has no room for its next bytes.
    pub is_blocked: bool,
}

#[derive(Default)]
pub struct Turns {
    pub speakers: [Speaker; 2],
    /// While a speaker waited for the network or the other end, or nothing had been asked.
    pub paused: Nanos,
    pub unaccounted: Nanos,
    last_speaker: Option<End>,
    last_time: Option<Nanos>,
    follows_hole: bool,
}

impl Turns {
    pub fn is_new_speaker(&self, end: End) -> bool {
        self.last_speaker != Some(end)
    }

    /// For a piece that nobody waited for, and that is no turn.
    pub fn pause(&mut self, end: End, piece: &Piece) {
        self.last_speaker = Some(end);
        self.add(end, piece, true);
    }

    /// Gives the time since the last piece, if it could be charged to `end`.
    pub fn add(&mut self, end: End, piece: &Piece, is_unasked: bool) -> Nanos {
        let is_answer = self.last_speaker.replace(end).is_some_and(|last| last != end);
        let speaker = &mut self.speakers[end];
        speaker.answers += u64::from(is_answer);
        let was_blocked = std::mem::take(&mut speaker.is_blocked);
        let follows_hole = std::mem::replace(&mut self.follows_hole, piece.time.is_none());
        let Some(time) = piece.time else { return 0 };
        // Times from several queues or interfaces may be slightly out of order.
        let last = self.last_time.unwrap_or(time);
        let gap = time.saturating_sub(last);
        self.last_time = Some(last + gap);
        if follows_hole {
            self.unaccounted += gap;
            return 0;
        } else if is_answer {
            speaker.timed_answers += 1;
            // Once later bytes had come, the answer had been given.
            let wait = piece.overtaken_at.map_or(gap, |time| time.saturating_sub(last).min(gap));
            speaker.before += wait;
            speaker.longest_before = speaker.longest_before.max(Some(wait));
            self.paused += gap - wait;
        } else if was_blocked || piece.overtaken_at.is_some() || is_unasked {
            self.paused += gap;
        } else {
            speaker.during += gap;
        }
        gap
    }
}
