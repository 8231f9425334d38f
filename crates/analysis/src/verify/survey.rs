//! The first reading of each file: whose waits are to be compared, on which clock, and over what time.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use waitscope_model::{LossKind, Record, SECOND, Source};

use super::{
    Time, Unverifiable,
    clocks::{Landmark, Landmarks, Offset, Votes},
    report::{Clock, MatchedBy},
    waits::{During, Seen, Waits, Who},
};
use crate::{SessionSpec, catalog::describe, is_oracle};

const TRACE_METHOD: &str = "SQL trace";
const MOST_NAMED: usize = 10;
const MOST_WARNINGS: usize = 10;
/// The longest that a recorder holds a wait before it writes it.
const HELD: Time = 3 * SECOND as Time;

#[derive(Default)]
pub struct TraceSurvey {
    asked: Option<SessionSpec>,
    waits: Waits,
    stranger: Option<String>,
    sessions: BTreeSet<Who>,
    /// The first that was asked for.
    who: Option<Who>,
    span: Option<During>,
    landmarks: Landmarks,
    warnings: Vec<String>,
}

impl TraceSurvey {
    pub fn new(asked: Option<SessionSpec>) -> Self {
        Self { asked, ..Self::default() }
    }

    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Source(source) if source.method != TRACE_METHOD => self.stranger = Some(describe(source)),
            Record::Loss(loss) if self.warnings.len() < MOST_WARNINGS => {
                self.warnings.extend(loss.note.clone())
            }
            _ => self.waits.add(record, &mut |who, seen| {
                let (Some(who), Seen::Wait(wait)) = (who, seen) else { return };
                self.sessions.insert(who);
                if self.asked.is_none_or(|spec| who.is_named_by(spec)) {
                    self.who.get_or_insert(who);
                    self.landmarks.add(Landmark::new(wait.during, self.span.map(|it| it.end)));
                    wait.during.widen(&mut self.span);
                }
            }),
        }
    }

    pub fn finish(self) -> Result<CaptureSurvey, Unverifiable> {
        if let Some(stranger) = self.stranger {
            return Err(Unverifiable::NotATrace(stranger));
        }
        let listed = || {
            let named = self.sessions.iter().take(MOST_NAMED).map(Who::to_string);
            let rest = (self.sessions.len() > MOST_NAMED).then(|| "and more".to_owned());
            Vec::from_iter(named.chain(rest)).join(", ")
        };
        let Some((traced, span)) = self.who.zip(self.span) else {
            return Err(match self.sessions.is_empty() {
                true => Unverifiable::TraceWithoutWaits,
                false => Unverifiable::NoSuchSession(listed()),
            });
        };
        let is_asked = |who: &&Who| self.asked.is_none_or(|spec| who.is_named_by(spec));
        if self.sessions.iter().filter(is_asked).any(|who| who.session() != traced.session()) {
            return Err(Unverifiable::SeveralSessions(listed()));
        }
        let (waits, source, last_ends, recorded, stopped) = Default::default();
        let (votes, warnings) = (Votes::new(self.landmarks), self.warnings);
        Ok(CaptureSurvey { traced, span, votes, warnings, waits, source, last_ends, recorded, stopped })
    }
}

pub struct CaptureSurvey {
    traced: Who,
    span: During,
    votes: Votes,
    warnings: Vec<String>,
    waits: Waits,
    source: Option<Source>,
    /// Of each session's waits.
    last_ends: FxHashMap<Who, Time>,
    recorded: Option<During>,
    /// When it was cut off, or may have stopped keeping single waits.
    stopped: Option<Time>,
}

/// What is to be compared. Its times are on the capture's clock.
pub struct Plan {
    pub(super) traced: Who,
    pub(super) captured: Who,
    pub(super) matched_by: MatchedBy,
    pub(super) offset: Offset,
    pub(super) recorded: During,
    pub(super) overlap: During,
    pub(super) warnings: Vec<String>,
}

impl MatchedBy {
    /// Whether `who` is the same as `chosen` in what it was matched by.
    pub(super) fn joins(self, chosen: Who, who: Who) -> bool {
        match self {
            Self::Sid => chosen.sid.is_some() && who.sid == chosen.sid,
            Self::Process => chosen.process.is_some() && who.process == chosen.process,
            Self::Agreement => who == chosen,
        }
    }
}

impl CaptureSurvey {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Source(source) if self.source.is_none() => {
                let epoch = source.clock.map(|it| Time::from(it.unix_nanos) - Time::from(it.monotonic));
                let usual = [(Clock::Monotonic, Some(0)), (Clock::Epoch, epoch)];
                self.votes
                    .usual
                    .extend(usual.iter().filter_map(|&(clock, it)| Some(Offset { clock, nanos: it? })));
                self.source = Some((**source).clone());
            }
            Record::Total(total) => During::from(total.interval).widen(&mut self.recorded),
            Record::Loss(loss) => {
                let at = Time::from(loss.interval.end);
                // Notes on what could not be attached are of this kind too, but are dated at the start.
                let is_cut =
                    loss.kind == LossKind::Incomplete && self.recorded.is_some_and(|it| at >= it.end);
                if is_cut || loss.kind == LossKind::CostLimit {
                    self.stopped.get_or_insert(at);
                    self.warnings.extend(loss.note.clone().filter(|_| self.warnings.len() < MOST_WARNINGS));
                }
            }
            _ => self.waits.add(record, &mut |who, seen| {
                let (Some(who), Seen::Wait(wait)) = (who, seen) else { return };
                let last_end = self.last_ends.insert(who, wait.during.end);
                self.votes.add(who, Landmark::new(wait.during, last_end));
                wait.during.widen(&mut self.recorded);
            }),
        }
    }

    pub fn finish(mut self) -> Result<Plan, Unverifiable> {
        let source = self.source.take().ok_or(Unverifiable::NotAnOracleCapture("the input".to_owned()))?;
        if !is_oracle(&source.engine) || !source.method.starts_with("live") {
            return Err(Unverifiable::NotAnOracleCapture(describe(&source)));
        }
        let Some(During { end, .. }) = self.recorded.filter(|_| !self.last_ends.is_empty()) else {
            return Err(Unverifiable::CaptureWithoutWaits(describe(&source)));
        };
        let mut recorded = During { start: source.start.into(), end };
        let (matched_by, captured, offset) = self.choose(recorded)?;
        if let Some(stopped) = self.stopped {
            let own = self.last_ends.iter().filter(|(who, _)| matched_by.joins(captured, **who));
            recorded.end = end.min(own.map(|(_, &end)| end).fold(stopped - HELD, Time::max));
        }
        let (traced, mut warnings) = (self.traced, self.warnings);
        if traced.sid.zip(captured.sid).is_some_and(|(traced, captured)| traced != captured) {
            warnings.push(format!(
                "The capture calls the session {captured}, and the trace {traced}. If they are one session, the \
                 capture's SIDs are wrong."
            ));
        }
        let overlap = recorded.common(self.span.moved(-offset.nanos));
        Ok(Plan { traced, captured, matched_by, offset, recorded, overlap, warnings })
    }

    fn choose(&self, recorded: During) -> Result<(MatchedBy, Who, Offset), Unverifiable> {
        let overlaps = |offset: &Offset| recorded.moved(offset.nanos).overlap(self.span) >= 0;
        let usual = self.votes.usual.iter().copied().find(overlaps);
        let agreeing = |by: MatchedBy| {
            let admits = |who| by == MatchedBy::Agreement || by.joins(self.traced, who);
            self.votes.winner(recorded, admits).map(|(who, offset)| (by, who, offset))
        };
        let named = |by: MatchedBy, sessions: &mut dyn Iterator<Item = Who>| {
            Some((by, sessions.filter(|&who| by.joins(self.traced, who)).min()?, usual?))
        };
        let waiting = |by| named(by, &mut self.last_ends.keys().copied());
        let known = |by| named(by, &mut self.waits.sessions());
        // In threaded mode a trace's process id is that of many sessions, so it yields to agreement. A session
        // with no waits comes last: all of the trace's are then missing.
        (agreeing(MatchedBy::Sid).or_else(|| waiting(MatchedBy::Sid)))
            .or_else(|| agreeing(MatchedBy::Process))
            .or_else(|| agreeing(MatchedBy::Agreement))
            .or_else(|| waiting(MatchedBy::Process))
            .or_else(|| known(MatchedBy::Sid))
            .or_else(|| known(MatchedBy::Process))
            .ok_or_else(|| match usual {
                Some(_) => Unverifiable::SessionNotCaptured(self.traced.to_string()),
                None => Unverifiable::NoOverlap,
            })
    }
}
