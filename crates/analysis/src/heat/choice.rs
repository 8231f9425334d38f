//! What a source has latencies of, and which of those a map is to show.

use waitscope_model::Label;

use crate::filter::names_device;
use crate::{RowKind, RowName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TopicKind {
    /// Histograms that another tool printed.
    Series,
    Wait,
    Device,
    Calls,
    SystemCall,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub kind: TopicKind,
    pub name: String,
    /// Of a wait or a series.
    pub class: String,
    /// Of a device, since every host has an `sda`.
    pub host: Option<String>,
    /// It is a wait for work, a client or a timer, which is nobody's trouble.
    pub is_rest: bool,
}

/// A [`Topic`] that is only borrowed.
#[derive(Clone, Copy)]
pub(crate) struct TopicName<'a> {
    kind: TopicKind,
    name: &'a str,
    class: &'a str,
    host: Option<&'a str>,
    is_rest: bool,
}

impl<'a> TopicName<'a> {
    pub fn new(kind: TopicKind, name: &'a str) -> Self {
        Self { kind, name, class: "", host: None, is_rest: false }
    }

    pub fn of_device(name: &'a str, host: Option<&'a str>) -> Self {
        Self { host, ..Self::new(TopicKind::Device, name) }
    }

    pub fn of_row(RowName { name, class, kind }: &'a RowName) -> Self {
        let is_rest = matches!(kind, RowKind::Idle | RowKind::Sleep | RowKind::Network) || class == "Idle";
        let kind = if class.starts_with(Label::SERIES) { TopicKind::Series } else { TopicKind::Wait };
        Self { kind, name, class, host: None, is_rest }
    }

    pub fn of(topic: &'a Topic) -> Self {
        let Topic { kind, name, class, host, is_rest } = topic;
        Self { kind: *kind, name, class, host: host.as_deref(), is_rest: *is_rest }
    }

    pub fn is(self, topic: &Topic) -> bool {
        self.kind == topic.kind
            && self.name == topic.name
            && self.class == topic.class
            && self.host == topic.host.as_deref()
    }

    pub fn to_topic(self) -> Topic {
        Topic {
            kind: self.kind,
            name: self.name.to_owned(),
            class: self.class.to_owned(),
            host: self.host.map(str::to_owned),
            is_rest: self.is_rest,
        }
    }
}

/// An empty list takes all of its kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// All of another tool's histograms, or else the wait with the most time, or else the calls.
    Largest,
    WaitsAndDevices,
    Calls,
    /// Each is a name, or a class and a name such as `IO:WALWrite`.
    Waits(Vec<String>),
    Classes(Vec<String>),
    Devices(Vec<String>),
    SystemCalls(Vec<String>),
    /// Each is the start of a word in some names.
    Series(Vec<String>),
}

impl Choice {
    /// The flag that makes this choice, the kind that it is among, and its values.
    pub(super) fn parts(&self) -> Option<(&'static str, TopicKind, &[String])> {
        Some(match self {
            Self::Largest | Self::WaitsAndDevices => return None,
            Self::Calls => ("--calls", TopicKind::Calls, &[]),
            Self::Waits(names) => ("--wait", TopicKind::Wait, names),
            Self::Classes(names) => ("--class", TopicKind::Wait, names),
            Self::Devices(names) => ("--device", TopicKind::Device, names),
            Self::SystemCalls(names) => ("--syscall", TopicKind::SystemCall, names),
            Self::Series(names) => ("--series", TopicKind::Series, names),
        })
    }

    pub(super) fn takes(&self, topic: TopicName) -> bool {
        match self.parts() {
            Some((_, kind, values)) => {
                kind == topic.kind
                    && (values.is_empty() || values.iter().any(|value| self.names(value, topic)))
            }
            None if *self == Self::Largest => topic.kind != TopicKind::SystemCall,
            None => matches!(topic.kind, TopicKind::Wait | TopicKind::Device) && !topic.is_rest,
        }
    }

    pub(super) fn names(&self, value: &str, TopicName { name, class, host, .. }: TopicName) -> bool {
        let is_of_class =
            |(own, rest): (&str, &str)| own.eq_ignore_ascii_case(class) && rest.eq_ignore_ascii_case(name);
        match self {
            Self::Classes(_) => value.eq_ignore_ascii_case(class),
            Self::Devices(_) => names_device(value, host, name),
            Self::SystemCalls(_) => value == name || name.strip_suffix("64") == Some(value),
            Self::Series(_) => starts_a_word(&value.to_lowercase(), &name.to_lowercase()),
            _ => value.eq_ignore_ascii_case(name) || value.split_once(':').is_some_and(is_of_class),
        }
    }
}

fn starts_a_word(start: &str, text: &str) -> bool {
    text.match_indices(start).any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric))
}
