//! Single events, filtered and with their entities looked up, for the views that show them as they come.

mod line;

pub use line::{Layer, Line, What};
use waitscope_model::{Act, Event, Interval, LossKind, Nanos, Record, Source};

use crate::catalog::{Catalog, describe};
use crate::coverage::{Instant, Range, Shift};
use crate::warnings::{Losses, of_loss};
use crate::window::{Epoch, Window};
use crate::{Error, Filter, Seconds};

#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    /// None means all.
    pub layers: Vec<Layer>,
    /// A shorter event is shown only as the way to a longer one.
    pub shortest: Nanos,
}

pub struct Events {
    filter: Filter,
    events: EventFilter,
    catalog: Catalog,
    source: Option<usize>,
    epoch: Option<Epoch>,
    window: Window,
    losses: Losses,
    has_events: bool,
    /// The time that its totals cover.
    recorded: Option<Range>,
    lines: u64,
}

/// What holds for a whole tree.
struct Tree<'a> {
    events: &'a Events,
    source: usize,
    epoch: Epoch,
    lines: u64,
}

impl Events {
    pub fn new(filter: Filter, events: EventFilter) -> Self {
        let (catalog, losses) = Default::default();
        Self {
            filter,
            events,
            catalog,
            source: None,
            epoch: None,
            window: Window::OPEN,
            losses,
            has_events: false,
            recorded: None,
            lines: 0,
        }
    }

    pub fn add(&mut self, record: Record, show: &mut impl FnMut(&Line)) -> Result<(), Error> {
        match (record, self.source.zip(self.epoch)) {
            (Record::Source(source), _) => self.begin(*source)?,
            (Record::Loss(loss), _) => self.losses.add(loss),
            (Record::Entity(entity), Some((source, _))) => {
                self.catalog.add_entity(source, *entity, &self.filter)
            }
            (Record::Total(total), Some((source, _))) => {
                self.catalog.sources[source].shift.range(total.interval).widen(&mut self.recorded)
            }
            (Record::Event(event), Some((source, epoch))) => {
                self.has_events = true;
                let mut tree = Tree { events: self, source, epoch, lines: self.lines };
                if tree.takes(&event) {
                    tree.show(&event, None, 0, show);
                }
                self.lines = tree.lines;
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, source: Source) -> Result<(), Error> {
        if self.epoch.is_none() {
            let epoch = *self.epoch.insert(Epoch::new(Shift::of(&source).instant(source.start), &source));
            self.window = Window::new(&self.filter, epoch, &describe(&source))?;
        }
        self.source = Some(self.catalog.add_source(source));
        Ok(())
    }

    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// That of the records now arriving.
    pub(crate) fn host(&self) -> Option<&str> {
        self.catalog.sources[self.source?].source.host.as_deref()
    }

    pub(crate) fn has_several_hosts(&self) -> bool {
        self.catalog.has_several_hosts()
    }

    pub(crate) fn epoch(&self) -> Option<Epoch> {
        self.epoch
    }

    /// The recorded time within the time filter, from the epoch. `None` if there is none.
    pub(crate) fn covered(&self) -> Option<Interval> {
        let (recorded, window, start) = (self.recorded?, self.window.range, self.epoch?.start);
        let [from, to] = [recorded.start.max(window.start), recorded.end.min(window.end)]
            .map(|it| (it - start).max(0) as Nanos);
        (from < to).then(|| Interval::new(from, to))
    }

    /// The same as the time filter, from the epoch.
    pub(crate) fn wanted(&self) -> Interval {
        let (window, start) = (self.window.range, self.epoch.map_or(0, |it| it.start));
        let [from, to] =
            [window.start, window.end].map(|it| (it - start).clamp(0, Nanos::MAX.into()) as Nanos);
        Interval::new(from, to)
    }

    /// Fails if a filter matches nothing of what is known so far.
    pub fn check_filters(&self) -> Result<(), Error> {
        self.filter.check_matches(&self.catalog)
    }

    /// Fails if `--session` names none of those known so far.
    pub fn check_sessions(&self) -> Result<(), Error> {
        Filter { sessions: self.filter.sessions.clone(), ..Filter::default() }.check_matches(&self.catalog)
    }

    /// For a file that has been read whole. Gives its warnings.
    pub fn finish(self) -> Result<Vec<String>, Error> {
        let (_, first) = self.catalog.sources.first().ok_or(Error::NoSource)?;
        if !self.has_events && !first.source.method.starts_with("live, full") {
            return Err(Error::NoEvents(describe(&first.source)));
        }
        self.check_filters()?;
        if let Some((recorded, epoch)) = self.recorded.zip(self.epoch).filter(|_| self.covered().is_none()) {
            let asked = Filter { from: self.filter.from, to: self.filter.to, ..Filter::default() }
                .arguments()
                .join(" ");
            return Err(Error::EmptyRange { asked, recorded: epoch.describe(recorded) });
        }
        // The other losses are of the profile.
        let concerns_events = |kind| {
            use LossKind::*;
            matches!(kind, EventsDropped | CostLimit | Restart | Damage | Incomplete | Suspension | ClockStep)
        };
        let losses = self.losses.list_with(Losses::default());
        Ok(losses.iter().filter(|loss| concerns_events(loss.kind)).flat_map(of_loss).collect())
    }
}

impl Tree<'_> {
    fn instant(&self, nanos: Nanos) -> Instant {
        self.events.catalog.sources[self.source].shift.instant(nanos)
    }

    fn takes(&self, event: &Event) -> bool {
        let Events { catalog, filter, .. } = self.events;
        match (&event.act, catalog.who(self.source, event.subject).session) {
            // Whatever statement is wanted may have been in it.
            (Act::Gap(_), session) => session.is_none_or(|at| catalog.sessions[at].taken),
            _ => catalog.select(self.source, event.subject, filter).is_some(),
        }
    }

    fn is_wanted(&self, event: &Event) -> bool {
        let (EventFilter { layers, shortest }, range) = (&self.events.events, self.events.window.range);
        let is_within =
            self.instant(event.interval.start) < range.end && self.instant(event.interval.end) >= range.start;
        let is_chosen =
            |layer| (layers.is_empty() || layers.contains(&layer)) && event.interval.duration() >= *shortest;
        is_within && Layer::of(&event.act).is_none_or(is_chosen)
    }

    fn leads_to_wanted(&self, event: &Event) -> bool {
        self.is_wanted(event) || event.children.iter().any(|child| self.leads_to_wanted(child))
    }

    fn show(
        &mut self,
        event: &Event,
        mut parent: Option<u64>,
        mut depth: usize,
        show: &mut impl FnMut(&Line),
    ) {
        let layers = &self.events.events.layers;
        if !self.leads_to_wanted(event) {
            return;
        }
        if Layer::of(&event.act).is_none_or(|layer| layers.is_empty() || layers.contains(&layer)) {
            self.lines += 1;
            show(&self.line(event, parent, depth));
            (parent, depth) = (Some(self.lines), depth + 1);
        }
        event.children.iter().for_each(|child| self.show(child, parent, depth, show));
    }

    fn line<'a>(&'a self, event: &'a Event, parent: Option<u64>, depth: usize) -> Line<'a> {
        let (catalog, subject) = (&self.events.catalog, event.subject);
        let who = catalog.who(self.source, subject);
        let session = who.session.map(|at| &catalog.sessions[at].session);
        let statement = who.statement.map(|at| &catalog.statements[at]);
        let wait = catalog.row_of(self.source, subject).map(|row| catalog.names.row_name(row));
        let start = self.instant(event.interval.start);
        let what = What::of(event, statement, wait);
        Line {
            id: self.lines,
            parent,
            depth,
            at: self.epoch.wall_time(start),
            offset_s: Seconds(start - self.epoch.start),
            seconds: what.is_timed().then(|| Seconds(event.interval.duration().into())),
            unfinished: event.open,
            session: session.and_then(|it| it.pid.or(it.host_pid)),
            statement: statement.map(|it| line::Id(it.fingerprint)),
            wait: wait.map(|it| &it.name[..]),
            what,
            stack: event.stack.as_ref().map(|stack| &stack.frames[..]),
            stack_is_cut: event.stack.as_ref().map(|stack| stack.is_cut),
            who: session,
        }
    }
}
