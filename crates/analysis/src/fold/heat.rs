//! A fold that ends in one heat map, and can be looked at on the way.

use waitscope_model::{Breakdown, Entity, Fact, Record, Source};

use super::{Fold, Purpose};
use crate::coverage::{Range, Stretch};
use crate::heat::{HeatMap, HeatOptions, TopicKind, TopicName};
use crate::{Error, Filter, warnings};

impl Fold {
    pub fn for_heat_map(filter: Filter, options: HeatOptions) -> Self {
        Self { purpose: Purpose::HeatMap, wants_heat: Some(options), ..Self::new(filter, false) }
    }

    /// A live heat map runs for days, so it keeps only the entities that its filter asks about.
    pub(super) fn needs(&self, entity: &Entity) -> bool {
        match entity {
            Entity::Stack(_) => self.purpose == Purpose::Stacks,
            _ if self.purpose.ends_in_report() => true,
            Entity::Session(_) | Entity::Statement(_) if self.purpose == Purpose::Stacks => true,
            Entity::Label(_) => true,
            Entity::Session(_) => !self.filter.takes_session(None, &[]),
            Entity::Statement(_) => !self.filter.statements.is_empty(),
            Entity::Cause(_) => false,
        }
    }

    pub(super) fn sources(&self) -> Vec<&Source> {
        self.catalog.sources.values().map(|entry| &entry.source).collect()
    }

    pub(super) fn add_heat(&mut self, record: &Record, stretch: Stretch, range: Range) {
        let (Some(heat), catalog) = (&mut self.sums.heat, &self.catalog) else { return };
        let source = &catalog.sources[stretch.source].source;
        let (subject, name, distribution) = match record {
            Record::Total(total) if total.key.breakdown == Breakdown::Main => {
                return heat.cover(source, stretch, range);
            }
            Record::Histogram(histogram) => {
                let name = match (&histogram.device, catalog.row_of(stretch.source, histogram.subject)) {
                    (Some(device), _) => TopicName::of_device(device, source.host.as_deref()),
                    (_, Some(row)) => TopicName::of_row(catalog.names.row_name(row)),
                    _ if histogram.subject.label.is_some() => return,
                    _ => TopicName::new(TopicKind::Calls, ""),
                };
                (histogram.subject, name, &histogram.distribution)
            }
            Record::Detail(detail) => {
                let Fact::SystemCalls(name, sums) = &detail.fact else { return };
                (detail.subject, TopicName::new(TopicKind::SystemCall, name), &sums.latency)
            }
            _ => return,
        };
        if catalog.select(stretch.source, subject, &self.filter).is_some() {
            heat.add(source, stretch, range, name, distribution);
        }
    }

    /// As far as the records go. `None` before the first source.
    pub fn heat_map(&self) -> Option<HeatMap> {
        let mut map = self.sums.heat.as_ref()?.chosen(&self.sources());
        let losses = self.lasting_losses.clone().list_with(self.sums.passing_losses.clone());
        (map.filters, map.warnings) =
            (self.filter.arguments(), losses.iter().flat_map(warnings::of_loss).collect());
        map.warnings.extend(self.has_overlap().then(|| warnings::OVERLAP.to_owned()));
        Some(map)
    }

    /// With `may_be_empty`, a map of nothing is a result, as it is where a quiet host was watched.
    pub fn finish_heat_map(mut self, may_be_empty: bool) -> Result<HeatMap, Error> {
        self.check()?;
        self.sums.heat.iter().filter(|_| !may_be_empty).try_for_each(|heat| heat.check_choice())?;
        self.heat_map().ok_or(Error::NoSource)
    }
}
