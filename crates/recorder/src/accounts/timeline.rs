//! Charging each instant of a task's life once, though snapshots and reports overlap.

use waitscope_capture::Cell;
use waitscope_model::{Interval, Nanos, State, Work};

/// The part of a task's time that is new to the ledger. Idle time comes before the calls' time.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    /// As the host sees it.
    pub pid: u32,
    pub cells: Vec<Cell>,
    pub idle: Interval,
    pub calls: Interval,
    /// Time within `calls` that the probes gave no state.
    pub unaccounted: Nanos,
}

pub struct Timeline {
    charged_until: Nanos,
    /// What snapshots have charged of the sums that the task has not yet reported.
    advanced: Vec<Cell>,
}

fn same(a: &Cell, b: &Cell) -> bool {
    (a.work, a.wait, a.state) == (b.work, b.wait, b.state)
}

fn nanos(cells: &[Cell]) -> Nanos {
    cells.iter().map(|cell| cell.nanos).sum()
}

impl Timeline {
    pub fn new(birth: Nanos) -> Self {
        Self { charged_until: birth, advanced: Vec::new() }
    }

    pub fn charged_until(&self) -> Nanos {
        self.charged_until
    }

    /// Takes a report's sums, which run to `end`.
    pub fn settle(&mut self, cells: &[Cell], end: Nanos, piece: &mut Piece) {
        self.take_new(cells.iter(), end, piece);
        piece.unaccounted = end.saturating_sub(self.charged_until) - nanos(&piece.cells);
        self.advanced.clear();
        self.place(piece);
    }

    /// Takes some of a snapshot's sums. A later snapshot or report will hold them again.
    pub fn advance<'a>(&mut self, cells: impl Iterator<Item = &'a Cell>, end: Nanos, piece: &mut Piece) {
        self.take_new(cells, end, piece);
        piece.unaccounted = 0;
        piece.cells.iter().for_each(|cell| self.note_advanced(cell));
        self.place(piece);
    }

    /// Takes a snapshot in which nothing but an idle sleep has grown.
    pub fn sleep_until(&mut self, end: Nanos, wait: u32) {
        let slept =
            Cell { work: Work::Idle, wait, state: State::Blocked, nanos: end - self.charged_until, count: 0 };
        self.note_advanced(&slept);
        self.charged_until = end;
    }

    fn note_advanced(&mut self, cell: &Cell) {
        match self.advanced.iter_mut().find(|earlier| same(earlier, cell)) {
            Some(earlier) => {
                (earlier.nanos, earlier.count) = (earlier.nanos + cell.nanos, earlier.count + cell.count)
            }
            None => self.advanced.push(*cell),
        }
    }

    fn take_new<'a>(&self, cells: impl Iterator<Item = &'a Cell>, end: Nanos, piece: &mut Piece) {
        piece.cells.clear();
        piece.cells.extend(cells.map(
            |cell| match self.advanced.iter().find(|earlier| same(earlier, cell)) {
                Some(earlier) => Cell {
                    nanos: cell.nanos.saturating_sub(earlier.nanos),
                    count: cell.count.saturating_sub(earlier.count),
                    ..*cell
                },
                None => *cell,
            },
        ));
        // Time that a snapshot charged to one cell and the task later moved to another is there
        // twice. What was written stands, so it comes off the new cells.
        let mut excess = nanos(&piece.cells).saturating_sub(end.saturating_sub(self.charged_until));
        while let Some(largest) = piece.cells.iter_mut().filter(|_| excess > 0).max_by_key(|cell| cell.nanos)
        {
            let trimmed = excess.min(largest.nanos);
            largest.nanos -= trimmed;
            excess -= trimmed;
        }
    }

    fn place(&mut self, piece: &mut Piece) {
        let idle: Nanos =
            piece.cells.iter().filter(|cell| cell.work != Work::Call).map(|cell| cell.nanos).sum();
        let end = self.charged_until + nanos(&piece.cells) + piece.unaccounted;
        piece.idle = Interval::new(self.charged_until, self.charged_until + idle);
        piece.calls = Interval::new(piece.idle.end, end);
        self.charged_until = end;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cell(work: Work, nanos: Nanos) -> Cell {
        Cell { work, wait: 0, state: State::Blocked, nanos, count: 0 }
    }

    #[test]
    fn a_report_adds_only_what_snapshots_had_not_charged() {
        let (mut timeline, mut piece) = (Timeline::new(100), Piece::default());
        timeline.advance([cell(Work::Idle, 900)].iter(), 1000, &mut piece);
        timeline.settle(&[cell(Work::Idle, 1200), cell(Work::Call, 50)], 1350, &mut piece);
        assert_eq!(piece.cells, [cell(Work::Idle, 300), cell(Work::Call, 50)]);
        assert_eq!((piece.idle, piece.calls), (Interval::new(1000, 1300), Interval::new(1300, 1350)));
    }

    #[test]
    fn time_without_a_state_is_unaccounted() {
        let (mut timeline, mut piece) = (Timeline::new(0), Piece::default());
        timeline.settle(&[cell(Work::Call, 30)], 100, &mut piece);
        assert_eq!(piece.unaccounted, 70);
    }

    proptest! {
        #[test]
        fn whatever_the_probes_say_the_charges_sum_to_the_life(
            steps in prop::collection::vec((any::<bool>(), 0..900u64, 0..900u64, 0..1000u64), 1..30),
        ) {
            let (mut timeline, mut piece) = (Timeline::new(0), Piece::default());
            let (mut now, mut charged) = (0, 0);
            let last = steps.len() - 1;
            for (index, (is_report, idle, call, passed)) in steps.into_iter().enumerate() {
                now += passed;
                let cells = [cell(Work::Idle, idle), cell(Work::Call, call)];
                if is_report || index == last {
                    timeline.settle(&cells, now, &mut piece);
                } else {
                    timeline.advance(cells.iter(), now, &mut piece);
                }
                prop_assert_eq!(piece.idle.start, charged);
                charged += nanos(&piece.cells) + piece.unaccounted;
            }
            prop_assert_eq!(charged, now);
        }
    }
}
