//! Ending an interval, and saying what happened in it.

use std::cmp::Reverse;

use waitscope_analysis::{
    Seconds,
    snap::{Attribute, Listed, SessionCounters, Snap},
};
use waitscope_model::{Interval, LossKind, SECOND};

use super::{Line, Snapper, looking::Depth};
use crate::{
    Error, Part,
    counters::{Summary, Sums},
    os,
    roster::Member,
    samples::Sampled,
    statements::id_of,
};

const MOST_NAMED: usize = 5;

fn name(member: &Member) -> String {
    member.attributes.get(&Attribute::Session).cloned().unwrap_or_default()
}

fn names<'a>(members: impl Iterator<Item = &'a Member>) -> Option<String> {
    let mut names: Vec<_> = members.map(name).collect();
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED);
        names.push(format!("and {} more", rest.len()));
    }
    (!names.is_empty()).then(|| names.join(", "))
}

impl Snapper {
    /// The next interval begins at the same reading, so nothing falls between two.
    pub fn end_interval(&mut self) -> Result<Snap, Error> {
        let was_connected = self.line.is_ok();
        let (mut at, mut complete) = self.look_if_able(Depth::Everything)?;
        if was_connected && !complete {
            (at, complete) = self.look_if_able(Depth::Everything)?;
        }
        self.note_absence(at)?;
        let interval = Interval::new(self.ledger.opened, at);
        let [opening, closing] = self.readings_took;
        self.readings_took = [closing, 0];
        if opening.max(closing) > SECOND.max(interval.duration() / 10) {
            self.warnings.insert(format!(
                "Reading the counters took {:.1} s, so some have the growth of that much more or less time.",
                opening.max(closing) as f64 / 1e9
            ));
        }
        let sums = self.ledger.close(at, |key| self.roster.member(key).is_some_and(|member| member.ended));
        if let Ok(Line { link, engine }) = &mut self.line {
            let ids = sums.items.keys().filter(|place| place.1 == Part::Statements).map(|place| &place.2);
            // Without a connection they are shown by their ids, and the next look finds it gone.
            let _ = self.statements.learn(ids, engine.as_mut(), link);
        }
        let samples = std::mem::replace(&mut self.sampled, Sampled::new(&self.request.groupings)).finish();
        let summary = Summary {
            sums: &sums,
            server: &self.server,
            request: &self.request,
            duration: interval.duration(),
        };
        let has_counters = [Part::Statistics, Part::Waits].iter().any(|it| self.request.parts.contains(it));
        let snap = Snap {
            engine: self.server.engine.to_owned(),
            engine_version: self.server.version.clone(),
            login: self.login.to_string(),
            from: self.clock.wall_time(interval.start),
            to: self.clock.wall_time(interval.end),
            duration_s: Seconds(interval.duration().into()),
            filters: self.request.flags(),
            complete,
            samples,
            instance: (self.reads_instance() && has_counters).then(|| summary.counters(None)),
            sessions: self.sessions(&summary),
            statements: self.statements(&summary),
            tables: Summary::listed(
                summary.items(None, Part::Tables).map(|(name, item)| (None, name.clone(), item)),
                &["rows_read", "inserted", "updated", "deleted"],
            ),
            processes: self.processes(&summary),
            histograms: summary.histograms(),
            warnings: self.all_warnings(&sums, complete),
            notes: self.all_notes(),
        };
        self.capture_interval(interval, &sums, &snap.warnings)?;
        self.warnings.clear();
        self.notes.clear();
        self.roster.turn();
        self.roster.see(&self.request, &self.listing, true);
        Ok(snap)
    }

    fn chosen(&self) -> impl Iterator<Item = &Member> {
        self.roster.members().iter().filter(|_| self.request.chooses_sessions())
    }

    /// The busiest come first.
    fn sessions(&self, summary: &Summary) -> Vec<SessionCounters> {
        let session = |member: &Member| SessionCounters {
            attributes: member.attributes.clone(),
            began: member.began,
            ended: member.ended,
            counters: summary.counters(Some(member.key)),
        };
        let mut sessions: Vec<_> = self.chosen().map(session).collect();
        sessions.sort_by_cached_key(|SessionCounters { counters, .. }| {
            let cpu = counters
                .os
                .iter()
                .find(|it| it.name == os::CPU)
                .and_then(|it| it.delta)
                .map(|it| it.seconds());
            Reverse((counters.db_time_s.max(cpu), counters.statistics.len()))
        });
        sessions
    }

    fn statements(&self, summary: &Summary) -> Vec<Listed> {
        let named = summary.items(None, Part::Statements).filter_map(|(id, item)| {
            let statement = self.statements.with_id(id)?;
            Some((Some(id_of(&statement)), statement.text.clone(), item))
        });
        Summary::listed(named, &["seconds"])
    }

    fn processes(&self, summary: &Summary) -> Vec<Listed> {
        let members = self.roster.members().iter().filter(|_| !self.request.chooses_sessions());
        let named = members.flat_map(|member| {
            let words = [Attribute::Role, Attribute::User, Attribute::Application]
                .map(|it| member.attributes.get(&it));
            let words = words.into_iter().flatten().cloned().collect::<Vec<_>>().join(", ");
            summary
                .items(Some(member.key), Part::Os)
                .map(move |(_, item)| (Some(name(member)), words.clone(), item))
        });
        Summary::listed(named, &[os::CPU])
    }

    pub(super) fn all_warnings(&self, sums: &Sums, complete: bool) -> Vec<String> {
        let resets = sums.resets.iter().cloned().collect::<Vec<_>>().join(", ");
        let late = sums.late.iter().cloned().collect::<Vec<_>>().join(", ");
        let is_empty = self.request.chooses_sessions() && self.roster.members().is_empty();
        let own = [
            self.server
                .grant_for_sessions
                .as_ref()
                .map(|grant| format!("Other users' sessions are hidden. Run: {grant}")),
            (!complete).then(|| {
                "The server did not answer at the end, so counters are missing or too low.".to_owned()
            }),
            (!resets.is_empty()).then(|| {
                format!(
                    "Counters were reset or evicted in {resets}. What they gained before that is missing."
                )
            }),
            (!late.is_empty()).then(|| {
                format!("At the start, {late} could not be read. Those counters are missing or too low.")
            }),
            names(self.chosen().filter(|it| it.ended)).map(|names| {
                format!("Sessions that ended: {names}. Their counters are as they were last read.")
            }),
            names(self.chosen().filter(|it| self.roster.is_reused(it))).map(|names| {
                format!("Other sessions now have the ids of {names}, and are not counted with them.")
            }),
            is_empty.then(|| format!("No session was seen that has {}.", self.request.flags().join(" "))),
        ];
        self.server.warnings.iter().chain(&self.warnings).cloned().chain(own.into_iter().flatten()).collect()
    }

    fn all_notes(&self) -> Vec<String> {
        let counts = self.request.parts.iter().any(|part| !matches!(part, Part::Samples | Part::Os));
        let of_sessions = self.server.no_session_counters.filter(|_| self.request.chooses_sessions());
        let of_counters = of_sessions.map(str::to_owned).into_iter().chain(self.server.notes.iter().cloned());
        of_counters.filter(|_| counts).chain(self.notes.iter().map(|note| note.to_string())).collect()
    }

    fn capture_interval(
        &mut self,
        interval: Interval,
        sums: &Sums,
        warnings: &[String],
    ) -> Result<(), Error> {
        let (reads_instance, chooses) = (self.reads_instance(), self.request.chooses_sessions());
        let Some(capture) = &mut self.capture else { return Ok(()) };
        let summary =
            Summary { sums, server: &self.server, request: &self.request, duration: interval.duration() };
        if reads_instance {
            capture.statistics(interval, None, &summary.counters(None))?;
        }
        let profiles_sessions = chooses && self.server.no_session_counters.is_none();
        let whole = if profiles_sessions { Default::default() } else { summary.whole_counters(None) };
        capture.profile(interval, &whole, &self.server)?;
        for Member { key, attributes, .. } in self.roster.members().iter().filter(|_| chooses) {
            capture.statistics(interval, Some((*key, attributes)), &summary.counters(Some(*key)))?;
            if profiles_sessions {
                capture.profile(interval, &summary.whole_counters(Some(*key)), &self.server)?;
            }
        }
        let scope =
            chooses.then(|| format!("Only these sessions were watched: {}.", self.request.flags().join(" ")));
        // The capture has each gap already, with its own time.
        let mut lasting = warnings
            .iter()
            .filter(|warning| ![super::LOST, super::HELD_UP].iter().any(|gap| warning.starts_with(gap)))
            .chain(&scope);
        Ok(lasting.try_for_each(|warning| capture.warn(interval, LossKind::Incomplete, warning))?)
    }
}
