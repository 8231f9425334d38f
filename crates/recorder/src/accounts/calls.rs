//! Which statement a session's call is running, and what it executed.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use waitscope_capture::StatementView;
use waitscope_engines::{Request, Step};

use super::statements::{Known, Placeholder, Statements};

const MOST_NAMES: usize = 1024;
/// No server keeps less of a statement's text than this.
const HEAD_BYTES: usize = 99;

/// A statement, with enough of its raw text to notice that a name was reused for another.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    pub statement: Known,
    head: u64,
    cut: bool,
}

impl From<Known> for Running {
    fn from(statement: Known) -> Self {
        Self { statement, head: 0, cut: false }
    }
}

fn head(text: &[u8]) -> u64 {
    FxBuildHasher.hash_one(&text[..text.len().min(HEAD_BYTES)])
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Executions {
    pub own: u64,
    /// One entry for each execution of another statement in the same call, if that one is known.
    pub others: SmallVec<[Option<Known>; 2]>,
}

#[derive(Default)]
pub struct Calls {
    /// The statement of the call in progress, once the probes have sent its text.
    pub running: Option<Running>,
    /// Fingerprint and head of the session's prepared statements, by the hash of their names.
    prepared: FxHashMap<u64, (u64, u64)>,
    /// Where the last call stopped in the request buffer, and how much that held, if it left some.
    leftover: Option<(usize, u32)>,
}

impl Calls {
    /// Whether the next call's request is there already.
    pub fn has_leftover(&self) -> bool {
        self.leftover.is_some()
    }

    /// The bytes of the request buffer that belong to the call that has just ended.
    pub fn request_bytes<'a>(&mut self, view: Option<&StatementView<'a>>) -> &'a [u8] {
        let (bytes, received) = view.map_or((None, 0), |view| (view.request, view.request_received));
        let bytes = bytes.filter(|bytes| bytes.len() <= received as usize).unwrap_or_default();
        let earlier = self.leftover.filter(|&(taken, held)| held == received && taken < bytes.len());
        self.leftover = (bytes.len() < received as usize).then_some((bytes.len(), received));
        &bytes[earlier.map_or(0, |(taken, _)| taken)..]
    }

    /// The statement that the server shows. Where it shows only the start, the rest is looked for in
    /// the long text, in the request, and among the statements that the session prepared earlier.
    pub fn identify(
        &self,
        view: &StatementView,
        request: &Request,
        table: &mut Statements,
    ) -> Option<Running> {
        let Some(text) = view.text else { return self.running };
        let head = head(text);
        if !view.cut {
            return Some(Running { statement: table.intern(text, false), head, cut: false });
        }
        let sent =
            request.steps.iter().rev().find_map(|step| step.text.filter(|sent| sent.starts_with(text)));
        if let Some(whole) = view.whole_text.or(sent) {
            return Some(Running { statement: table.intern(whole, false), head, cut: false });
        }
        let prepared = request.steps.last().and_then(|step| self.recall(step, Some(head), table));
        let statement = prepared.unwrap_or_else(|| table.intern(text, true));
        Some(Running { statement, head, cut: prepared.is_none() })
    }

    /// What `request` executed, given the statement that the server showed at its end.
    pub fn count(&mut self, shown: Running, request: &Request, table: &mut Statements) -> Executions {
        let Some(last) = request.steps.last() else { return Executions::default() };
        let same_as_last = |step: &Step| (step.name, step.text) == (last.name, last.text);
        if request.steps.iter().all(same_as_last) {
            if let Some(name) = last.name.filter(|_| !shown.cut) {
                self.remember(name, shown.statement, shown.head);
            }
            let own = request.steps.iter().filter(|step| step.executes).count() as u64;
            return Executions { own, ..Executions::default() };
        }

        let mut resolve = |step: &Step| match step.text {
            Some(text) => {
                let statement = table.intern(text, false);
                step.name.inspect(|name| self.remember(name, statement, head(text)));
                Some(statement)
            }
            None => self.recall(step, None, table).or(same_as_last(step).then_some(shown.statement)),
        };
        let mut steps: Vec<_> = request.steps.iter().map(|step| (step.executes, resolve(step))).collect();
        // After an error the server shows the statement that failed, and skips the rest.
        if let Some(end) = steps.iter().rposition(|(_, statement)| *statement == Some(shown.statement)) {
            steps.truncate(end + 1);
        }
        let mut executions = Executions::default();
        for (_, statement) in steps.into_iter().filter(|(executes, _)| *executes) {
            if statement == Some(shown.statement) {
                executions.own += 1;
            } else {
                executions.others.push(statement.filter(|statement| *statement != Placeholder::Other.into()));
            }
        }
        executions
    }

    fn remember(&mut self, name: &[u8], statement: Known, head: u64) {
        if self.prepared.len() >= MOST_NAMES {
            self.prepared.clear();
        }
        self.prepared.insert(FxBuildHasher.hash_one(name), (statement.fingerprint, head));
    }

    fn recall(&self, step: &Step, head: Option<u64>, table: &mut Statements) -> Option<Known> {
        let &(fingerprint, known_head) = self.prepared.get(&FxBuildHasher.hash_one(step.name?))?;
        table.recall(fingerprint).filter(|_| head.is_none_or(|head| head == known_head))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bind<'a>(name: &'a str, text: Option<&'a str>) -> Step<'a> {
        Step { executes: true, name: Some(name.as_bytes()), text: text.map(str::as_bytes) }
    }

    fn request<'a>(steps: &[Step<'a>]) -> Request<'a> {
        Request { steps: steps.into(), uncertain: false }
    }

    fn shown(text: &str, cut: bool) -> StatementView<'_> {
        StatementView { text: Some(text.as_bytes()), cut, ..StatementView::default() }
    }

    #[test]
    fn long_prepared_statements_with_one_start_are_told_apart_by_name() {
        let (mut calls, mut table) = (Calls::default(), Statements::new(10, false));
        let start = format!("select {}z from ", "a, ".repeat(50));
        let mut call = |step| {
            let running = calls.identify(&shown(&start, true), &request(&[step]), &mut table).unwrap();
            calls.count(running, &request(&[step]), &mut table);
            running.statement
        };
        let texts = [format!("{start}one"), format!("{start}two")];
        let (one, two) = (call(bind("s1", Some(&texts[0]))), call(bind("s2", Some(&texts[1]))));
        assert_ne!(one, two);
        assert_eq!((call(bind("s1", None)), call(bind("s2", None))), (one, two));
        assert!(![one, two].contains(&call(bind("prepared before the recording", None))));
    }

    #[test]
    fn statements_after_a_failed_one_in_a_pipeline_did_not_run() {
        let (mut calls, mut table) = (Calls::default(), Statements::new(10, false));
        let pipeline =
            request(&[bind("a", Some("begin")), bind("b", Some("select x")), bind("c", Some("end"))]);
        let failed = calls.identify(&shown("select x", false), &pipeline, &mut table).unwrap();
        let executions = calls.count(failed, &pipeline, &mut table);
        assert_eq!((executions.own, &executions.others[..]), (1, &[Some(table.intern(b"begin", false))][..]));
    }

    #[test]
    fn calls_that_share_a_buffer_get_their_own_bytes() {
        let mut calls = Calls::default();
        let mut take = |bytes: &'static [u8], request_received| {
            calls.request_bytes(Some(&StatementView {
                request: Some(bytes),
                request_received,
                ..Default::default()
            }))
        };
        assert_eq!([take(b"ab", 5), take(b"abcde", 5), take(b"vwxyz", 5)], [&b"ab"[..], b"cde", b"vwxyz"]);
    }
}
