//! Records by the second, compressed in memory, for a view that steps through time.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{Interval, Loss, LossKind, Nanos, Record, SECOND, Source, Total, Work};

use crate::Writer;
use crate::catalog::{EntityRef, Key, keys_of};
use crate::layout::{CHUNK_HEADER_LEN, ChunkHeader};
use crate::payload::{Encoder, decode, kind_of};

/// Of records that are kept as they are too, since the latest are asked for again and again.
const MOST_FRESH: usize = 200_000;
const MOST_STANDING: usize = 20;
/// A longer total would fill the memory with its parts.
const LONGEST_SHARED: Nanos = 7200 * SECOND;
const LARGEST_CHUNK: usize = 1 << 20;

/// What one source has in one second.
#[derive(Clone, Default)]
struct Part {
    chunks: Vec<Arc<[u8]>>,
    /// Those that came after the chunks.
    fresh: Vec<Record>,
    needs: FxHashSet<Key>,
}

#[derive(Clone, Default)]
struct Second {
    parts: BTreeMap<usize, Part>,
    /// Counts its records, so that a change is noticed. Idle time, which comes up to ten seconds late, is none.
    version: u64,
}

#[derive(Clone)]
struct Origin {
    source: Source,
    /// Moves its instants to nanoseconds from the first source's start.
    shift: i128,
    entities: FxHashMap<Key, Arc<Record>>,
    /// No later record names these.
    retired: FxHashSet<Key>,
}

/// Seconds are numbered from the first source's start. A record is in the one that holds its middle, and a
/// span in the latest when it came.
#[derive(Clone, Default)]
pub struct History {
    origins: Vec<Origin>,
    latest_origin: usize,
    seconds: BTreeMap<i64, Second>,
    /// Those with fresh records.
    unpacked: BTreeMap<i64, usize>,
    fresh_count: usize,
    bytes: usize,
    /// Records of other seconds are dropped.
    wanted: Option<Range<i64>>,
    /// The seconds from the first total to the last.
    extent: Option<Range<i64>>,
    /// Losses that hold from their second on, with their origin.
    standing: Vec<(i64, usize, Loss)>,
}

fn wall_shift(source: &Source) -> i128 {
    source.clock.map_or(0, |clock| i128::from(clock.unix_nanos) - i128::from(clock.monotonic))
}

impl History {
    pub fn first_source(&self) -> Option<&Source> {
        self.origins.first().map(|origin| &origin.source)
    }

    pub fn extent(&self) -> Range<i64> {
        self.extent.clone().unwrap_or(0..0)
    }

    /// The numbers of the seconds that have records, each with a version that changes when they do.
    pub fn seconds(&self, range: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, u64)> {
        self.seconds
            .range(range.start..range.end.max(range.start))
            .map(|(&number, second)| (number, second.version))
    }

    /// Roughly, of the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.bytes + self.fresh_count * size_of::<Record>()
    }

    pub fn keep_only(&mut self, wanted: Range<i64>) {
        self.wanted = Some(wanted);
    }

    pub fn add(&mut self, record: Record) -> io::Result<()> {
        match record {
            Record::Source(source) => {
                self.add_source(*source);
                Ok(())
            }
            Record::Entity(entity) => {
                if let Some(origin) = self.origins.get_mut(self.latest_origin) {
                    origin.retired.remove(&Key::of(&entity));
                    origin.entities.insert(Key::of(&entity), Arc::new(Record::Entity(entity)));
                }
                Ok(())
            }
            Record::Total(total) => self.add_total(total),
            timed => self.add_timed(timed),
        }
    }

    /// One that reaches over several seconds is shared among them, so that none has more than its own time.
    fn add_total(&mut self, whole: Total) -> io::Result<()> {
        let Some(origin) = self.origins.get(self.latest_origin) else { return Ok(()) };
        let (Interval { start, end }, length) = (whole.interval, whole.interval.duration());
        let first_end = start
            .saturating_add(SECOND - (i128::from(start) + origin.shift).rem_euclid(SECOND.into()) as Nanos);
        if first_end >= end || length > LONGEST_SHARED {
            return self.add_timed(Record::Total(whole));
        }
        let share =
            |until: Nanos| (i128::from(whole.nanos) * i128::from(until - start) / i128::from(length)) as i64;
        let mut from = start;
        (first_end..end).step_by(SECOND as usize).chain([end]).try_for_each(|to| {
            let (interval, count) =
                (Interval::new(from, to), whole.count.map(|count| if from == start { count } else { 0 }));
            let nanos = share(to) - share(std::mem::replace(&mut from, to));
            self.add_timed(Record::Total(Total { interval, nanos, count, ..whole }))
        })
    }

    fn add_timed(&mut self, record: Record) -> io::Result<()> {
        let interval = record.interval().unwrap_or_default();
        let Some(origin) = self.origins.get(self.latest_origin) else { return Ok(()) };
        let middle = i128::from(interval.start) + i128::from(interval.duration() / 2) + origin.shift;
        let number = middle.div_euclid(SECOND.into()) as i64;
        let number = match &record {
            Record::Loss(loss) if matches!(loss.kind, LossKind::CostLimit | LossKind::TaskTableFull) => {
                self.standing.extend(
                    (self.standing.len() < MOST_STANDING).then(|| (number, self.latest_origin, loss.clone())),
                );
                return Ok(());
            }
            // A call's waits have to stay behind it.
            Record::Span(_) => self.extent.as_ref().map_or(number, |extent| extent.end - 1),
            _ => number,
        };
        if self.wanted.as_ref().is_some_and(|wanted| !wanted.contains(&number)) {
            return Ok(());
        }
        if matches!(record, Record::Total(_)) {
            let Range { start, end } = self.extent.clone().unwrap_or(number..number);
            self.extent = Some(start.min(number)..end.max(number + 1));
        }
        let second = self.seconds.entry(number).or_default();
        second.version += u64::from(!matches!(&record, Record::Total(total) if total.key.work == Work::Idle));
        let part = second.parts.entry(self.latest_origin).or_default();
        keys_of(&record, &mut |key| _ = part.needs.insert(key));
        part.fresh.push(record);
        *self.unpacked.entry(number).or_default() += 1;
        self.fresh_count += 1;
        while self.fresh_count > MOST_FRESH && self.pack_oldest()? {}
        Ok(())
    }

    fn add_source(&mut self, source: Source) {
        self.latest_origin =
            self.origins.iter().position(|it| it.source.id == source.id).unwrap_or_else(|| {
                let first = self.first_source().unwrap_or(&source);
                let shift = wall_shift(&source) - wall_shift(first) - i128::from(first.start);
                self.origins.push(Origin {
                    source,
                    shift,
                    entities: FxHashMap::default(),
                    retired: FxHashSet::default(),
                });
                self.origins.len() - 1
            });
    }

    fn pack_oldest(&mut self) -> io::Result<bool> {
        let Some((number, count)) = self.unpacked.pop_first() else { return Ok(false) };
        self.fresh_count -= count;
        let mut encoder = Encoder::new()?;
        for part in self.seconds.get_mut(&number).into_iter().flat_map(|second| second.parts.values_mut()) {
            let mut records = std::mem::take(&mut part.fresh);
            records.sort_by_key(kind_of);
            for (at, record) in records.iter().enumerate() {
                encoder.add_record(record)?;
                if encoder.plain_len() >= LARGEST_CHUNK
                    || records.get(at + 1).map(kind_of) != Some(kind_of(record))
                {
                    encoder.end_chunk(kind_of(record))?;
                    self.bytes += encoder.chunks.len();
                    part.chunks.push(encoder.chunks.drain(..).collect());
                }
            }
        }
        Ok(true)
    }

    /// Drops the seconds before this one, and refuses their late records.
    pub fn forget_before(&mut self, first: i64) {
        let kept = self.seconds.split_off(&first);
        let dropped = std::mem::replace(&mut self.seconds, kept);
        let chunks = dropped.values().flat_map(|it| it.parts.values()).flat_map(|part| &part.chunks);
        self.bytes -= chunks.map(|chunk| chunk.len()).sum::<usize>();
        self.fresh_count -= dropped.keys().filter_map(|number| self.unpacked.remove(number)).sum::<usize>();
        self.extent = self.extent.take().map(|extent| extent.start.max(first)..extent.end.max(first));
        let wanted = self.wanted.take().unwrap_or(i64::MIN..i64::MAX);
        self.wanted = Some(first.max(wanted.start)..wanted.end);
    }

    /// Promises that no later record names `entity`.
    pub fn forget(&mut self, entity: EntityRef) {
        self.origins
            .get_mut(self.latest_origin)
            .into_iter()
            .for_each(|origin| _ = origin.retired.insert(entity.into()));
    }

    /// Drops those that were forgotten, once no second that is kept names them.
    pub fn forget_unused_entities(&mut self) {
        for (at, origin) in
            self.origins.iter_mut().enumerate().filter(|(_, origin)| !origin.retired.is_empty())
        {
            let needed = needs(self.seconds.values().filter_map(|second| second.parts.get(&at)));
            origin
                .retired
                .extract_if(|key| !needed.contains(key))
                .for_each(|key| _ = origin.entities.remove(&key));
        }
    }

    /// Gives those seconds as a stream that starts with the first source, even if that has nothing in them.
    pub fn replay(&self, range: Range<i64>, take: &mut dyn FnMut(&Record)) {
        let mut by_origin =
            BTreeMap::<usize, Vec<&Part>>::from_iter(self.origins.first().map(|_| (0, Vec::new())));
        for (_, second) in self.seconds.range(range.start..range.end.max(range.start)) {
            second.parts.iter().for_each(|(&at, part)| by_origin.entry(at).or_default().push(part));
        }
        for (at, parts) in by_origin {
            let origin = &self.origins[at];
            take(&origin.source.clone().into());
            let standing = self.standing.iter().filter(|&&(since, own, _)| own == at && since < range.end);
            standing.for_each(|(.., loss)| take(&Record::Loss(loss.clone())));
            let mut needed: Vec<_> = needs(parts.iter().copied()).into_iter().collect();
            needed.sort_unstable();
            needed.iter().filter_map(|key| origin.entities.get(key)).for_each(|entity| take(entity));
            for part in parts {
                for chunk in &part.chunks {
                    let header = ChunkHeader::parse(chunk);
                    header
                        .into_iter()
                        .flat_map(|header| decode(&header, &chunk[CHUNK_HEADER_LEN..]).0)
                        .for_each(|record| take(&record));
                }
                part.fresh.iter().for_each(&mut *take);
            }
        }
    }

    /// Writes those seconds as a capture.
    pub fn save(&self, range: Range<i64>, output: impl Write) -> io::Result<()> {
        let (mut writer, mut outcome, mut held) = (Writer::new(output)?, Ok(()), 0);
        self.replay(range, &mut |record| {
            if outcome.is_ok() {
                held += 1;
                outcome = writer
                    .write(record.clone())
                    .and_then(|()| if held % 4096 == 0 { writer.flush() } else { Ok(()) });
            }
        });
        outcome.and_then(|()| writer.finish().map(drop))
    }
}

fn needs<'a>(parts: impl Iterator<Item = &'a Part>) -> FxHashSet<Key> {
    parts.flat_map(|part| &part.needs).copied().collect()
}
