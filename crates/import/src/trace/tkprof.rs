//! Sums a trace by tkprof's rules, which differ from ours: a wait goes to whatever its cursor number
//! holds, calls on a cursor that was never introduced are left out, and only equal texts merge.

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{
    CallSums, Interval, Phase, QueryPlan, Session,
    tkprof::{Section, Tkprof},
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    context::Context,
    line::{Call, Introduction, Line},
    plans::PlanLines,
    reader::{DEEPEST, Listener, Reader},
};
use crate::{statements::Statements, text::decoded};

const MOST_BYTES: usize = 80 << 20;
const BYTES_A_SECTION: usize = 1200;
const MOST_OPEN_CURSORS: usize = 20_000;
const MOST_TEXTS: usize = 2_000_000;
const MOST_ERRORS: usize = 100;

/// A report in the making, over any number of files.
pub struct Summary {
    pub report: Tkprof,
    aggregates: bool,
    takes: Box<dyn Fn(&Session) -> bool + Send>,
    /// By text, user and plan.
    positions: FxHashMap<(u64, u32, Option<u64>), usize>,
    /// The position of each section's first appearance.
    order: Vec<u64>,
    texts: FxHashSet<u64>,
    bytes: usize,
    unlisted: u64,
    left_out: u64,
}

impl Summary {
    /// With `aggregates`, equal statements make one section. Only the sessions that it `takes` count.
    pub fn new(aggregates: bool, takes: impl Fn(&Session) -> bool + Send + 'static) -> Self {
        let (report, positions, order, texts) = Default::default();
        Self {
            report,
            aggregates,
            takes: Box::new(takes),
            positions,
            order,
            texts,
            bytes: 0,
            unlisted: 0,
            left_out: 0,
        }
    }

    fn close(&mut self, Open { section, text_hash, rank, .. }: Open) {
        let key = (text_hash, section.user, section.plan_hash);
        if let Some(&position) = self.positions.get(&key) {
            let known = &mut self.report.sections[position];
            known.sums.add(&section.sums);
            known.optimizer_goal = known.optimizer_goal.max(section.optimizer_goal);
            known
                .errors
                .extend(section.errors.into_iter().take(MOST_ERRORS.saturating_sub(known.errors.len())));
            match (&mut known.plan, section.plan) {
                (Some(plan), Some(more)) if plan.is_same(&more) => plan.add(&more),
                (plan, more) => *plan = plan.take().or(more),
            }
            self.order[position] = self.order[position].min(rank);
        } else if self.bytes < MOST_BYTES {
            self.bytes += BYTES_A_SECTION
                + section.text.len()
                + section.plan.as_ref().map_or(0, |plan| 200 * plan.steps.len());
            self.positions.extend(self.aggregates.then_some((key, self.order.len())));
            self.order.push(rank);
            self.report.sections.push(section);
        } else {
            self.unlisted += 1;
        }
    }

    pub fn finish(mut self) -> Tkprof {
        let mut sections: Vec<_> = self.order.into_iter().zip(self.report.sections).collect();
        sections.sort_by_key(|&(rank, _)| rank);
        self.report.sections = sections.into_iter().map(|(_, section)| section).collect();
        self.report.unique = self.texts.len() as u64;
        let warnings = [
            (
                self.left_out,
                "Calls on cursors whose text is not in the trace",
                "As tkprof does, this format leaves them out. The other formats count them.",
            ),
            (
                self.unlisted,
                "Statements that there was no room to list",
                "They are in the totals. The other formats group statements that differ only in literals.",
            ),
        ];
        let applying = warnings.into_iter().filter(|&(count, ..)| count > 0);
        self.report.warnings.extend(applying.map(|(count, what, so)| format!("{what}: {count}. {so}")));
        self.report
    }
}

/// A cursor from its introduction to the next.
struct Open {
    section: Section,
    text_hash: u64,
    rank: u64,
    is_used: bool,
}

pub struct Counter<'a> {
    summary: &'a mut Summary,
    statements: &'a mut Statements,
    redacts: bool,
    context: Context,
    cursors: FxHashMap<(u32, u64), Open>,
    /// By process, the sums of the calls at each depth since the last above it.
    children: FxHashMap<u32, Vec<CallSums>>,
    plan: PlanLines,
    span: Option<Interval>,
}

impl<'a> Counter<'a> {
    pub fn new(summary: &'a mut Summary, statements: &'a mut Statements, redacts: bool) -> Self {
        let (context, cursors, children, plan) = Default::default();
        Self { summary, statements, redacts, context, cursors, children, plan, span: None }
    }

    /// The cursor's key, and whether its session counts.
    fn enter(&mut self, cursor: u64) -> ((u32, u64), bool) {
        let (_, connection) = self.context.session_id();
        self.context.news.clear();
        ((connection, cursor), (self.summary.takes)(&self.context.session))
    }

    fn call(&mut self, call: &Call) {
        if call.phase == Phase::Close {
            return;
        }
        let (key, is_taken) = self.enter(call.cursor);
        // A child is taken off its parent even if it is left out itself.
        let levels = self.children.entry(self.context.process).or_default();
        let (depth, mut own) = (call.depth.min(DEEPEST) as usize, call.sums);
        levels.resize(levels.len().max(depth + 1), CallSums::default());
        levels.drain(depth + 1..).for_each(|children| own -= children);
        levels[depth] += call.sums;
        let Some(open) = self.cursors.get_mut(&key).filter(|_| is_taken) else {
            self.summary.left_out += u64::from(is_taken);
            return;
        };
        for figure in [&mut own.cpu, &mut own.elapsed, &mut own.disk, &mut own.query, &mut own.current] {
            *figure = (*figure).max(0);
        }
        let section = &mut open.section;
        section.sums.calls[call.phase as usize] += own;
        section.plan_hash = call.plan_hash.filter(|&hash| hash != 0).or(section.plan_hash).or(call.plan_hash);
        section.optimizer_goal =
            if section.optimizer_goal == 0 { call.optimizer_goal } else { section.optimizer_goal };
        open.is_used = true;
        self.summary.report.totals[usize::from(section.depth > 0)].calls[call.phase as usize] += own;
    }

    fn end_plan(&mut self) {
        let (key, _) = self.enter(self.plan.cursor);
        if let Some(open) = self.cursors.get_mut(&key) {
            let plan = open.section.plan.get_or_insert_with(QueryPlan::default);
            if plan.steps.is_empty() || plan.steps.len() == self.plan.len() {
                self.plan.add_to(plan);
            }
        }
        self.plan.clear();
    }

    fn close_all(&mut self) {
        let mut open: Vec<_> =
            self.cursors.drain().map(|(_, open)| open).filter(|open| open.is_used).collect();
        open.sort_by_key(|open| open.rank);
        open.into_iter().for_each(|open| self.summary.close(open));
    }

    /// Closes the older half of the cursors, whose numbers are addresses and so keep growing in number.
    fn relieve(&mut self) {
        let mut ranks: Vec<_> = self.cursors.values().map(|open| open.rank).collect();
        let (_, &mut middle, _) = ranks.select_nth_unstable(MOST_OPEN_CURSORS / 2);
        let older = self.cursors.extract_if(|_, open| open.rank < middle);
        older.filter(|(_, open)| open.is_used).for_each(|(_, open)| self.summary.close(open));
    }

    pub fn finish(mut self, name: &str, reader: &Reader) {
        if !self.plan.is_empty() {
            self.end_plan();
        }
        self.close_all();
        let report = &mut self.summary.report;
        report.files.push(name.to_owned());
        report.warnings.extend(super::warnings(name, reader, &self.context));
        (report.sessions, report.lines) =
            (report.sessions + self.context.sessions(), report.lines + reader.lines);
        report.elapsed = report.elapsed.saturating_add(self.span.unwrap_or_default().duration());
    }
}

impl Listener for Counter<'_> {
    fn line(&mut self, line: &Line, _: u64) {
        if !self.plan.is_empty()
            && !matches!(*line, Line::Stat(cursor, text) if !self.plan.is_ended_by(cursor, text))
        {
            self.end_plan();
        }
        match *line {
            Line::Call(ref call) => {
                let at = call.end.map(|end| Interval::new(end, end));
                self.span = self.span.into_iter().chain(at).reduce(Interval::hull);
                self.call(call);
            }
            Line::Wait(wait) => {
                let (key, is_taken) = self.enter(wait.cursor);
                let (name, open) = (String::from_utf8_lossy(wait.name), self.cursors.get_mut(&key));
                let totals = &mut self.summary.report.totals
                    [usize::from(open.as_ref().is_some_and(|it| it.section.depth > 0))];
                if is_taken
                    && (open.is_some() || wait.cursor == 0)
                    && totals.waits.len() < MOST_OPEN_CURSORS / 10
                {
                    totals.add_waits(&name, 1, wait.nanos, wait.nanos);
                    open.into_iter()
                        .for_each(|open| open.section.sums.add_waits(&name, 1, wait.nanos, wait.nanos));
                }
            }
            Line::Stat(cursor, text) => self.plan.add(cursor, text),
            Line::Error { cursor, code } => {
                let (key, _) = self.enter(cursor);
                let errors = self.cursors.get_mut(&key).map(|open| &mut open.section.errors);
                errors
                    .filter(|errors| errors.len() < MOST_ERRORS)
                    .into_iter()
                    .for_each(|errors| errors.push(format!("ORA-{code:05}")));
            }
            Line::Marker(marker) => self.context.marker(marker),
            _ => {}
        }
    }

    fn statement(&mut self, introduction: &Introduction, text: &[u8], is_cut: bool, _: u64) {
        if !self.plan.is_empty() {
            self.end_plan();
        }
        let (key, is_taken) = self.enter(introduction.cursor);
        let (report, text_hash) = (&mut self.summary.report, xxh3_64(text));
        let shown = match self.redacts
            || waitscope_sqltext::without_secrets(waitscope_sqltext::Dialect::Oracle, text, is_cut).is_none()
        {
            true => self.statements.read(text, is_cut).text,
            false => decoded(text),
        };
        if let Some(code) = introduction.error {
            report.parse_errors.extend(
                (is_taken && report.parse_errors.len() < MOST_ERRORS)
                    .then(|| (shown, format!("ORA-{code:05}"))),
            );
            return;
        }
        let rank = report.introduced[0] + report.introduced[1];
        if is_taken {
            report.introduced[usize::from(introduction.user == 0)] += 1;
            self.summary.texts.extend((self.summary.texts.len() < MOST_TEXTS).then_some(text_hash));
        }
        let sql_id = introduction.written(text, is_cut).sql_id();
        let section = Section {
            text: shown,
            sql_id,
            user: introduction.user,
            depth: introduction.depth as u8,
            ..Section::default()
        };
        if let Some(before) = self
            .cursors
            .insert(key, Open { section, text_hash, rank, is_used: is_taken })
            .filter(|it| it.is_used)
        {
            self.summary.close(before);
        }
        if self.cursors.len() > MOST_OPEN_CURSORS {
            self.relieve();
        }
    }

    fn binds(&mut self, _: u64, _: &[u8]) {}

    fn header(&mut self, line: &[u8]) {
        self.context.header(line);
    }
}
