//! The screen of `top`. It is drawn from a [`Past`], and cannot tell a live one from a replayed one.

mod bars;
mod chart;
mod details;
mod draw;
mod keys;
mod lines;
mod lists;
mod overlays;
mod page;
mod plain;
mod sight;
mod tables;
mod time_axis;

use std::ops::Range;

pub use keys::Request;
use page::{Place, Tab, Target};
pub use plain::block;
use sight::Sight;
pub use sight::report;
use waitscope_analysis::Filter;
use waitscope_model::Record;

/// Records by the second. Seconds are numbered from the first source's start.
pub trait Past {
    /// From the first second up to the last whose figures are whole.
    fn extent(&self) -> Range<i64>;
    /// Those that have records, each with a version that changes when they do.
    fn seconds(&self, range: Range<i64>) -> Vec<(i64, u64)>;
    /// The nearest second with records, from this one on or back.
    fn nearest(&self, second: i64, is_forward: bool) -> Option<i64>;
    fn replay(&self, range: Range<i64>, take: &mut dyn FnMut(&Record));
}

/// What moves the end of the seconds that are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Motion {
    Follows,
    Plays,
    Paused,
}

/// It takes the whole screen until a key is pressed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlay {
    Help,
    Findings,
}

pub struct Top {
    filter: Filter,
    color: bool,
    /// More seconds are yet to come.
    pub is_live: bool,
    /// It stands in the last line until a key is pressed.
    pub message: Option<String>,
    motion: Motion,
    /// The tables are of the `length` seconds before `end`.
    end: Option<i64>,
    length: i64,
    /// Ticks since the screen last had a new second to follow.
    idle_ticks: u32,
    tab: Tab,
    /// One for each tab.
    places: [Place; Tab::ALL.len()],
    /// The pages that were opened, the present one last.
    opened: Vec<(Target, Place)>,
    is_typing: bool,
    overlay: Option<Overlay>,
    sight: Sight,
    /// Of the rows that were drawn last: what tells each from the others, and where it leads.
    rows: Vec<(String, Option<Target>)>,
    rows_in_view: usize,
    /// The titles of the columns that can be sorted by.
    sortable: Vec<&'static str>,
}

impl Top {
    pub fn new(filter: Filter, length: i64, is_live: bool, color: bool) -> Self {
        Self {
            filter,
            color,
            is_live,
            message: None,
            motion: if is_live { Motion::Follows } else { Motion::Plays },
            end: None,
            length,
            idle_ticks: 0,
            tab: Tab::Waits,
            places: Default::default(),
            opened: Vec::new(),
            is_typing: false,
            overlay: None,
            sight: Sight::default(),
            rows: Vec::new(),
            rows_in_view: 1,
            sortable: Vec::new(),
        }
    }

    /// To be called once a second. Gives whether the screen would change.
    pub fn tick(&mut self, past: &dyn Past) -> bool {
        self.idle_ticks = self.idle_ticks.saturating_add(1);
        let Some(end) = self.end.filter(|_| self.motion == Motion::Plays) else {
            return self.idle_ticks == self.patience();
        };
        self.step(past, 1);
        self.motion = match self.end == Some(end) {
            true if self.is_live => Motion::Follows,
            true => Motion::Paused,
            false => Motion::Plays,
        };
        true
    }

    /// Whether the screen stays as it is, though more seconds have come.
    pub fn is_resting(&self, past: &dyn Past) -> bool {
        let is_near = |end| (1..self.stride()).contains(&(past.extent().end - end));
        self.is_live && self.motion == Motion::Follows && self.end.is_some_and(is_near)
    }

    /// A gap is passed in one step.
    fn step(&mut self, past: &dyn Past, seconds: i64) {
        let (extent, Some(end)) = (past.extent(), self.end) else { return };
        let last = past.nearest(end + seconds - 1, seconds > 0).unwrap_or(end + seconds - 1);
        self.end = Some((last + 1).min(extent.end).max(extent.start + 1));
    }

    /// `None` until there is a second to show.
    fn window(&mut self, past: &dyn Past) -> Option<Range<i64>> {
        let extent = Some(past.extent()).filter(|extent| !extent.is_empty())?;
        let end = match self.motion {
            Motion::Follows => self.end.filter(|_| self.is_resting(past)).unwrap_or(extent.end),
            _ => self.end.unwrap_or(extent.start + self.length).clamp(extent.start + 1, extent.end),
        };
        if self.end.replace(end) != Some(end) {
            self.idle_ticks = 0;
        }
        Some((end - self.length).max(extent.start)..end)
    }

    /// The seconds by which the screen moves on. It is more than one where that keeps its reports under
    /// 0.4% of a CPU, but no second is passed over.
    fn stride(&self) -> i64 {
        ((self.sight.effort * 250).as_secs() as i64 + 1).min(self.length)
    }

    /// After this many ticks, the screen says that nothing new has come.
    fn patience(&self) -> u32 {
        self.stride() as u32 + 3
    }

    /// The seconds in a column of the chart.
    fn zoom(&self) -> i64 {
        match self.length {
            ..60 => 1,
            60..300 => 5,
            _ => 15,
        }
    }

    fn place(&mut self) -> &mut Place {
        match self.opened.last_mut() {
            Some((_, place)) => place,
            None => &mut self.places[self.tab as usize],
        }
    }
}
