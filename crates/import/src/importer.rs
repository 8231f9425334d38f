//! Unwraps an input layer by layer, and hands its content to the format that recognises it.

use std::fs::File;
use std::io::{self, Read};

use waitscope_model::{Entity, Interval, Loss, LossKind, Nanos, Record};

use crate::budget::Budget;
use crate::compression::{self, UntilFault};
use crate::formats::{Format, Input, Job, TRACE, Watch};
use crate::pipe::Pipe;
use crate::statements::Statements;
use crate::{Cause, Error, Options, Sink, archive, lookalikes, mail, message, text, trace};

/// How much of an input is looked at to recognise it.
const HEAD_LEN: usize = 128 << 10;
pub const MAX_LAYERS: usize = 4;
const MAX_WARNINGS: usize = 20;

/// Where a stream of bytes comes from.
pub struct Place<'a> {
    pub name: String,
    /// Set when the stream is this file's own bytes, which saves a copy where seeking is needed.
    pub file: Option<&'a File>,
    pipe: Option<&'a Pipe<'a>>,
    layers: usize,
    pub budget: Budget,
}

impl<'a> Place<'a> {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), file: None, pipe: None, layers: 0, budget: Budget::default() }
    }

    pub fn backed_by(self, file: &File) -> Place<'_> {
        Place { name: self.name, file: Some(file), pipe: None, layers: self.layers, budget: self.budget }
    }

    pub fn through(self, pipe: Option<&'a Pipe<'a>>) -> Self {
        Self { pipe, ..self }
    }

    pub fn member(&self, name: &str) -> Self {
        Self { name: format!("{name:?} in {}", self.name), layers: self.layers, ..self.inside() }
    }

    fn inside(&self) -> Self {
        Self { layers: self.layers + 1, budget: self.budget.clone(), ..Self::new(&self.name) }
    }

    /// An excess goes before any other outcome.
    pub fn check_budget(&self) -> Result<(), Error> {
        self.budget.check().map_err(|excess| self.error(excess))
    }

    pub fn error(&self, cause: impl Into<Cause>) -> Error {
        Error { file: self.name.clone(), cause: cause.into() }
    }
}

pub struct Importer<'a> {
    pub options: Options,
    watch: Watch<'a>,
    statements: &'a mut Statements,
    first_calls: &'a mut trace::FirstCalls,
    tkprof: Option<&'a mut trace::Summary>,
    sink: &'a mut Sink<'a>,
    /// An instant of the last source, at which a warning does not widen it.
    instant: Nanos,
    warnings: Vec<String>,
    unlisted_warnings: u64,
}

impl<'a> Importer<'a> {
    pub fn new(
        options: Options,
        watch: Watch<'a>,
        statements: &'a mut Statements,
        first_calls: &'a mut trace::FirstCalls,
        tkprof: Option<&'a mut trace::Summary>,
        sink: &'a mut Sink<'a>,
    ) -> Self {
        Self {
            options,
            watch,
            statements,
            first_calls,
            tkprof,
            sink,
            instant: 0,
            warnings: Vec::new(),
            unlisted_warnings: 0,
        }
    }

    pub fn read_whole(&mut self, input: &mut dyn Read, place: &Place) -> Result<(), Error> {
        let result = self.read(&mut place.budget.earning(input), place);
        place.check_budget().and(result)
    }

    fn read(&mut self, input: &mut dyn Read, place: &Place) -> Result<(), Error> {
        let head = self.read_head(input, place).map_err(|error| place.error(error))?;
        let input = &mut head.as_slice().chain(input);
        if head.is_empty() {
            Err(place.error(Cause::Empty))
        } else if let Some(compression) = compression::recognise(&head) {
            let decoder = (compression.open)(input).map_err(|error| place.error(error))?;
            self.read_packed(&mut place.budget.spending(decoder), compression.name, place)
        } else if archive::is_zip(&head) {
            // An archive of reports makes a timeline, as a folder does.
            self.options.many = true;
            archive::read_zip(self, input, place)
        } else if let Some(encoding) = text::wide_encoding(&head) {
            self.read_packed(&mut text::narrowed(input, encoding), "UTF-16", place)
        } else if lookalikes::is_tar(&head) {
            // A capture inside would otherwise be taken for a damaged one.
            Err(place.error(Cause::Tar))
        } else if message::has_parts(&head) {
            message::read(self, input, place)
        } else if let Some(damage) = mail::Damage::of(&head).filter(|_| !waitscope_format::is_capture(&head))
        {
            self.read_packed(&mut mail::Mended::new(input, damage), "mail", place)
        } else if let Some(format) = self.watch.format_of(&head) {
            self.read_format(format, input, &head, place).map_err(|cause| place.error(cause))
        } else {
            let looks_like = lookalikes::looks_like(&head);
            Err(place.error(match self.watch.latency {
                Some(_) => Cause::NoHistogram(looks_like.map(|what| format!("It looks like {what}"))),
                None if self.watch.calls.is_some() => {
                    Cause::NoCalls(Watch::default().format_of(&head).map(|it| it.name).or(looks_like))
                }
                None if self.watch.stacks.is_some() => Cause::NoStacks(looks_like),
                None => Cause::Unrecognised { looks_like },
            }))
        }
    }

    /// A pipe that is followed may take hours to fill it, so there it ends once the format is known.
    fn read_head(&self, input: &mut dyn Read, place: &Place) -> io::Result<Vec<u8>> {
        let (mut head, mut filled) = (vec![0; HEAD_LEN], 0);
        while filled < HEAD_LEN {
            match input.read(&mut head[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            if place.pipe.is_some_and(Pipe::pauses) && self.watch.format_of(&head[..filled]).is_some() {
                break;
            }
        }
        head.truncate(filled);
        Ok(head)
    }

    fn read_format(
        &mut self,
        format: &Format,
        input: &mut dyn Read,
        head: &[u8],
        place: &Place,
    ) -> Result<(), Cause> {
        if self.tkprof.is_some() && format.name != TRACE {
            return Err(Cause::NotATrace(format.name));
        } else if self.watch.has_no_use_for(format) {
            return Err(Cause::NoStacks(Some(lookalikes::if_system_calls(head).unwrap_or(format.name))));
        }
        let Self { options, watch, statements, first_calls, tkprof, sink, instant, .. } = self;
        let sink = &mut |mut record: Record| {
            match &mut record {
                Record::Source(source) => *instant = source.start,
                Record::Entity(entity) => {
                    if let Entity::Statement(statement) = &mut **entity {
                        statement.example.take_if(|_| options.redact);
                    }
                }
                other => *instant = other.interval().map_or(*instant, |interval| interval.end),
            }
            sink(record);
        };
        let id = xxhash_rust::xxh3::xxh3_64(head);
        (format.read)(
            Input { whole: input, head, pipe: place.pipe },
            &mut Job {
                name: &place.name,
                file: place.file,
                budget: &place.budget,
                watch: *watch,
                id,
                options: *options,
                statements,
                first_calls,
                sink,
                tkprof: tkprof.as_deref_mut(),
            },
        )
    }

    /// Reads what `decoder` unpacks, as far as it gets.
    pub fn read_packed(
        &mut self,
        decoder: &mut dyn Read,
        packing: &'static str,
        place: &Place,
    ) -> Result<(), Error> {
        if place.layers == MAX_LAYERS {
            return Err(place.error(Cause::NestedTooDeeply { limit: MAX_LAYERS }));
        }
        let mut content = UntilFault::new(decoder);
        let result = self.read(&mut content, &place.inside());
        let Some(fault) = content.fault else { return result };
        match result {
            Ok(()) => {
                self.warn_of_fault(packing, &fault.to_string(), place);
                Ok(())
            }
            Err(error) if !error.cause.may_come_of_a_cut() => Err(error),
            Err(_) => Err(place.error(Cause::Unpacking { packing, detail: fault.to_string() })),
        }
    }

    pub fn warn_of_fault(&mut self, packing: &str, detail: &str, place: &Place) {
        self.warn(format!(
            "The {packing} data of {} is cut off or damaged ({detail}). Everything before that point was \
             read. Copy the file again to get the rest.",
            place.name
        ));
    }

    /// Warnings wait until the end, because a stream has to start with a source.
    pub fn warn(&mut self, note: String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(note);
        } else {
            self.unlisted_warnings += 1;
        }
    }

    pub fn report_warnings(mut self) {
        let interval = Interval::new(self.instant, self.instant);
        let rest = (self.unlisted_warnings > 0).then(|| {
            format!("Further parts of the archive that were not read whole: {}.", self.unlisted_warnings)
        });
        let notes = self.warnings.into_iter().chain(rest);
        if let Some(summary) = &mut self.tkprof {
            return summary.report.warnings.extend(notes);
        }
        for note in notes {
            (self.sink)(Record::Loss(Loss { interval, kind: LossKind::Damage, count: 1, note: Some(note) }));
        }
    }
}
