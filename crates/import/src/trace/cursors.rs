//! Which statement each cursor number holds.

use rustc_hash::FxHashMap;
use waitscope_model::{MILLISECOND, Nanos};

use super::{executions::Execution, line::Introduction};
use crate::statements::{Known, NO_STATEMENT, OTHER_STATEMENTS, Statements, Written};

/// Numbers are addresses, so a long trace keeps meeting new ones. Past this many, the older half is forgotten.
const MOST_CURSORS: usize = 60_000;
const MOST_KEPT_TEXT: usize = 2000;
/// A call this long earns its statement a place in a full table.
const SLOW: Nanos = 100 * MILLISECOND;

#[derive(Default)]
pub struct Cursor {
    pub statement: Known,
    /// It inserts, updates, deletes or merges.
    pub changes_rows: bool,
    pub plan_hash: Option<u64>,
    pub execution: Execution,
    /// For the next execution.
    pub binds: Vec<u8>,
    /// Of one that found the table of statements full.
    spare: Option<Box<(Introduction, Vec<u8>)>>,
    used: u64,
}

impl Cursor {
    pub fn hold(&mut self, introduction: &Introduction, text: &[u8], is_cut: bool, table: &mut Statements) {
        self.statement = table.intern(introduction.written(text, is_cut), false);
        (self.changes_rows, self.plan_hash) = (matches!(introduction.command, 2 | 6 | 7 | 189), None);
        self.binds.clear();
        let is_spare = self.statement == OTHER_STATEMENTS && text.len() <= MOST_KEPT_TEXT && !is_cut;
        self.spare = is_spare.then(|| Box::new((*introduction, text.to_vec())));
    }

    #[inline]
    pub fn note_length(&mut self, nanos: Nanos, table: &mut Statements) {
        if let Some(spare) = self.spare.take_if(|_| nanos >= SLOW) {
            self.statement = table.intern(spare.0.written(&spare.1, false), true);
        }
    }
}

impl Introduction {
    pub fn written<'a>(&'a self, text: &'a [u8], is_cut: bool) -> Written<'a> {
        Written { text, is_cut, sql_id: self.sql_id.as_ref().map(|id| &id[..]), hash_value: self.hash_value }
    }
}

/// By connection and number.
#[derive(Default)]
pub struct Cursors {
    positions: FxHashMap<(u32, u64), usize>,
    pub all: Vec<Cursor>,
    latest: Option<((u32, u64), usize)>,
    uses: u64,
}

impl Cursors {
    /// A new one holds no statement.
    #[inline]
    pub fn get(&mut self, connection: u32, number: u64) -> &mut Cursor {
        let key = (connection, number);
        let position = match self.latest {
            Some((latest, position)) if latest == key => position,
            _ => {
                let position = *self.positions.entry(key).or_insert(self.all.len());
                if position == self.all.len() {
                    self.all.push(Cursor { statement: NO_STATEMENT, ..Cursor::default() });
                }
                self.uses += 1;
                self.all[position].used = self.uses;
                self.latest.insert((key, position)).1
            }
        };
        &mut self.all[position]
    }

    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.all.len() >= MOST_CURSORS
    }

    /// Gives those that it forgets.
    pub fn forget_older_half(&mut self) -> Vec<Cursor> {
        let mut keys: Vec<_> = self.positions.drain().collect();
        keys.sort_unstable_by_key(|&(_, position)| std::cmp::Reverse(self.all[position].used));
        let mut before = std::mem::take(&mut self.all);
        for (key, position) in keys.into_iter().take(MOST_CURSORS / 2) {
            self.positions.insert(key, self.all.len());
            self.all.push(std::mem::take(&mut before[position]));
        }
        self.latest = None;
        before
    }
}
