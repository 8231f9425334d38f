//! Gives each wait of a trace as an event, as a live capture holds it.

use memchr::memmem;
use waitscope_engines::oracle;
use waitscope_model::{Act, Event, Interval, Loss, LossKind, Record, Source, Subject, WaitParameters};

use super::{
    context::Context,
    labels::{self, Labels},
    line::{self, Introduction, Line, Wait},
    reader::{Listener, Reader},
};
use crate::Sink;

/// A longer statement does more than switch tracing off.
const LONGEST_SWITCH: usize = 300;

pub struct SingleWaits<'a, 'b> {
    sink: &'a mut Sink<'b>,
    context: Context,
    labels: Labels,
    /// Tracing may have been off since the last wait. An empty gap then comes before the next.
    may_have_paused: bool,
    /// The call that switches tracing off may itself wait, so the pause lies anywhere before the next request.
    is_switching_off: bool,
}

impl<'a, 'b> SingleWaits<'a, 'b> {
    pub fn new(id: u64, sink: &'a mut Sink<'b>) -> Self {
        let (method, engine) = (super::METHOD.to_owned(), oracle::ENGINE.to_owned());
        sink(Source { id, method, engine, ..Source::default() }.into());
        Self {
            sink,
            context: Context::default(),
            labels: Labels::default(),
            may_have_paused: true,
            is_switching_off: false,
        }
    }

    fn wait(&mut self, wait: &Wait) {
        let Some(end) = wait.end else { return };
        let (session, label) = (self.context.session_id().0, labels::id(self.labels.of(wait.name)));
        self.context.news.drain(..).chain(self.labels.news.drain(..)).for_each(&mut *self.sink);
        let subject = Subject { session: Some(session), statement: None, label: Some(label) };
        let interval = Interval::new(end.saturating_sub(wait.nanos), end);
        let pause =
            (std::mem::take(&mut self.may_have_paused) || self.is_switching_off).then_some(Act::Gap(0));
        self.is_switching_off &= label != labels::id(labels::CLIENT);
        for act in pause.into_iter().chain([Act::TimedWait(parameters(wait.parameters))]) {
            (self.sink)(Record::Event(Box::new(Event::new(interval, subject, act))));
        }
    }

    pub fn finish(self, name: &str, reader: &Reader) {
        for note in super::warnings(name, reader, &self.context) {
            let (interval, kind) = (Interval::default(), LossKind::Incomplete);
            (self.sink)(Record::Loss(Loss { interval, kind, count: 1, note: Some(note) }));
        }
    }
}

/// Their names differ by event and may hold anything but `=`, so they are told by their order.
fn parameters(text: &[u8]) -> WaitParameters {
    let signed = |text: &[u8]| match text.trim_ascii_start() {
        [b'-', digits @ ..] => line::number(digits).map(|(value, _)| value.wrapping_neg()),
        digits => line::number(digits).map(|(value, _)| value),
    };
    let (own, rest) = text.split_at(memmem::rfind(text, b"obj#=").unwrap_or(text.len()));
    let mut values = own.split(|&byte| byte == b'=').skip(1).map(signed);
    let mut next = || values.next().flatten();
    WaitParameters {
        values: next().and_then(|p1| Some([p1, next()?, next()?])),
        // No object is -1, which is also what the server's field then holds.
        object: rest.strip_prefix(b"obj#=").and_then(signed).map(|object| object as u32),
    }
}

fn switches_tracing_off(statement: &[u8]) -> bool {
    let text = String::from_utf8_lossy(statement).to_lowercase();
    let has = |word| text.contains(word);
    has("trace_disable") || (has("10046") || has("sql_trace")) && (has(" off") || has("false"))
}

impl Listener for SingleWaits<'_, '_> {
    fn line(&mut self, line: &Line, _: u64) {
        match line {
            Line::Wait(wait) => self.wait(wait),
            Line::Marker(marker) => {
                self.may_have_paused |= marker.starts_with(b"SESSION ID");
                self.context.marker(marker);
            }
            _ => {}
        }
    }

    fn statement(&mut self, _: &Introduction, text: &[u8], _: bool, _: u64) {
        self.is_switching_off |= text.len() <= LONGEST_SWITCH && switches_tracing_off(text);
    }

    fn binds(&mut self, _: u64, _: &[u8]) {}

    fn header(&mut self, line: &[u8]) {
        self.context.header(line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_read_whatever_their_names() {
        for (text, values, object) in [
            (" name|mode=14 usn<<16 | slot=6 sequence=7 obj#=9", Some([14, 6, 7]), Some(9)),
            ("  =1  =2  =3 obj#=-1 tim=5", Some([1, 2, 3]), Some(u32::MAX)),
            (" a=1 b=2 100*mode+namespace=-2 obj#=0", Some([1, 2, u64::MAX - 1]), Some(0)),
            (" obj#=1 block#=2 p3=3 obj#=4", Some([1, 2, 3]), Some(4)),
            (" p1=1 p2=2 obj#=4 tim=5", None, Some(4)),
        ] {
            assert_eq!(parameters(text.as_bytes()), WaitParameters { values, object }, "{text}");
        }
    }
}
