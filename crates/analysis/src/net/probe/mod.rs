//! The round trips to one host, by four methods side by side.

mod explain;

use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Icmp,
    Handshake,
    Echo,
    Database,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    PostgreSql,
    MySql,
    Tns,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::PostgreSql => "PostgreSQL",
            Self::MySql => "MySQL",
            Self::Tns => "TNS",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Measured,
    NoAnswer,
    Unprivileged,
    /// There was nothing to try it on.
    Skipped,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Answered(Duration),
    /// Only after TCP had sent something again.
    Resent(Duration),
    Unanswered,
}

/// What one method met.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub replies: Vec<Reply>,
    /// Why it did not run, or ended early.
    pub obstacle: Option<(Status, String)>,
}

impl Tally {
    pub fn prevented(status: Status, reason: impl Into<String>) -> Self {
        Self { replies: Vec::new(), obstacle: Some((status, reason.into())) }
    }
}

/// One direction of a bulk transfer, as its receiver timed it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Transfer {
    pub bytes: u64,
    pub seconds: f64,
    pub bytes_per_s: f64,
}

impl Transfer {
    pub fn new(bytes: u64, time: Duration) -> Option<Self> {
        let seconds = time.as_secs_f64();
        (bytes > 0 && seconds > 0.0).then(|| Self { bytes, seconds, bytes_per_s: bytes as f64 / seconds })
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Throughput {
    pub to_host: Option<Transfer>,
    pub from_host: Option<Transfer>,
}

/// What was probed, and how.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub host: String,
    pub address: String,
    pub port: u16,
    /// If so, the handshake's times are those of refusals.
    pub port_is_closed: bool,
    pub protocol: Option<Protocol>,
    pub logged_in: bool,
    /// Of the request, and of the response.
    pub size_bytes: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    pub method: Method,
    pub name: String,
    pub predicts_application: bool,
    pub status: Status,
    pub reason: Option<String>,
    pub sent: usize,
    pub unanswered: usize,
    /// Unknown behind a database's driver.
    pub resent: Option<usize>,
    /// The share of `sent` that was unanswered or resent.
    pub loss: Option<f64>,
    pub min_s: Option<f64>,
    pub p50_s: Option<f64>,
    pub p99_s: Option<f64>,
    pub max_s: Option<f64>,
}

impl Measurement {
    fn new(method: Method, Tally { replies, obstacle }: Tally, setting: &Setting) -> Self {
        let time = |reply: &Reply| match *reply {
            Reply::Answered(time) | Reply::Resent(time) => Some(time),
            Reply::Unanswered => None,
        };
        let mut times: Vec<_> = replies.iter().filter_map(time).collect();
        times.sort_unstable();
        // By nearest rank, so that every figure is a time that was seen.
        let percentile = |percent: usize| {
            times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).map(Duration::as_secs_f64)
        };
        let (sent, unanswered) = (replies.len(), replies.len() - times.len());
        let sees_socket = method != Method::Database || !setting.logged_in;
        let resent = sees_socket.then(|| replies.iter().filter(|it| matches!(it, Reply::Resent(_))).count());
        let (status, reason) = obstacle.unzip();
        Self {
            method,
            name: name(method, setting),
            predicts_application: matches!(method, Method::Echo | Method::Database),
            status: if times.is_empty() { status.unwrap_or(Status::NoAnswer) } else { Status::Measured },
            reason,
            sent,
            unanswered,
            resent,
            loss: resent.filter(|_| sent > 0).map(|resent| (unanswered + resent) as f64 / sent as f64),
            min_s: percentile(0),
            p50_s: percentile(50),
            p99_s: percentile(99),
            max_s: percentile(100),
        }
    }
}

fn name(method: Method, setting: &Setting) -> String {
    match (method, setting.protocol) {
        (Method::Icmp, _) => "ICMP echo".to_owned(),
        (Method::Handshake, _) if setting.port_is_closed => "TCP handshake, refused".to_owned(),
        (Method::Handshake, _) => "TCP handshake".to_owned(),
        (Method::Echo, _) => {
            format!("Request and response, {}", crate::units::bytes(setting.size_bytes.into()))
        }
        (Method::Database, None) => "Database".to_owned(),
        (Method::Database, Some(it)) if setting.logged_in => format!("{}, SELECT 1", it.name()),
        (Method::Database, Some(it)) => format!("{}, no login", it.name()),
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Probe {
    pub schema: u32,
    #[serde(flatten)]
    pub setting: Setting,
    /// What an application should expect of a round trip.
    pub round_trip_s: Option<f64>,
    pub round_trip_method: Option<Method>,
    pub methods: [Measurement; 4],
    pub throughput: Option<Throughput>,
    pub explanations: Vec<String>,
    /// What the database may have logged.
    pub footprint: Option<String>,
    pub warnings: Vec<String>,
}

impl Probe {
    /// The tallies are in the order of [`Method`].
    pub fn new(setting: Setting, [icmp, handshake, echo, database]: [Tally; 4]) -> Self {
        let methods = [
            (Method::Icmp, icmp),
            (Method::Handshake, handshake),
            (Method::Echo, echo),
            (Method::Database, database),
        ]
        .map(|(method, tally)| Measurement::new(method, tally, &setting));
        // Without a login, a database answers seldom, and from a process that has done nothing else yet.
        let [.., echo, database] = &methods;
        let ranked = if setting.logged_in { [database, echo] } else { [echo, database] };
        let (round_trip_method, round_trip_s) =
            ranked.iter().find_map(|it| Some((it.method, it.p50_s?))).unzip();
        let warnings = Vec::from_iter(
            (setting.protocol == Some(Protocol::Tns))
                .then(|| "probing by TNS has not been run against a real Oracle listener".to_owned()),
        );
        let mut probe = Self {
            schema: 1,
            setting,
            round_trip_s,
            round_trip_method,
            methods,
            throughput: None,
            explanations: Vec::new(),
            footprint: None,
            warnings,
        };
        probe.explanations = explain::differences(&probe);
        probe
    }

    pub fn method(&self, method: Method) -> &Measurement {
        &self.methods[method as usize]
    }

    pub fn has_answers(&self) -> bool {
        self.methods.iter().any(|it| it.status == Status::Measured)
    }
}

/// What a listener did before it ended.
#[derive(Clone, Debug, Serialize)]
pub struct Served {
    pub schema: u32,
    pub address: String,
    pub connections: u64,
    /// For want of room.
    pub turned_away: u64,
    pub received_bytes: u64,
    /// Without its greetings.
    pub sent_bytes: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(logged_in: bool, milliseconds: [&[u64]; 4]) -> Probe {
        let (host, address, protocol) = ("db".to_owned(), "::1".to_owned(), Some(Protocol::PostgreSql));
        let setting =
            Setting { host, address, port: 1, port_is_closed: false, protocol, logged_in, size_bytes: 1 };
        let reply = |&time| match time {
            0 => Reply::Unanswered,
            1000.. => Reply::Resent(Duration::from_millis(time)),
            _ => Reply::Answered(Duration::from_millis(time)),
        };
        Probe::new(
            setting,
            milliseconds.map(|it| Tally { replies: it.iter().map(reply).collect(), obstacle: None }),
        )
    }

    #[test]
    fn percentiles_are_times_that_were_seen_and_loss_counts_what_was_resent() {
        let falling: Vec<_> = (1..=200).rev().collect();
        let [icmp, handshake, echo, database] = probe(true, [&falling, &[0], &[3, 0, 2000, 5], &[4]]).methods;
        assert_eq!([icmp.min_s, icmp.p50_s, icmp.p99_s, icmp.max_s], [0.001, 0.1, 0.198, 0.2].map(Some));
        assert_eq!((handshake.status, handshake.p50_s, handshake.loss), (Status::NoAnswer, None, Some(1.0)));
        assert_eq!((echo.p50_s, echo.max_s, echo.loss), (Some(0.005), Some(2.0), Some(0.5)));
        assert_eq!((database.p99_s, database.loss), (Some(0.004), None));
    }

    #[test]
    fn only_the_last_two_predict_an_application() {
        assert_eq!(probe(true, [&[1], &[2], &[3], &[4]]).round_trip_s, Some(0.004));
        assert_eq!(probe(false, [&[1], &[2], &[3], &[4]]).round_trip_s, Some(0.003));
        assert_eq!(probe(false, [&[1], &[2], &[], &[4]]).round_trip_s, Some(0.004));
        assert_eq!(probe(false, [&[1], &[2], &[], &[]]).round_trip_s, None);
    }

    #[test]
    fn differences_are_explained_in_their_direction() {
        let said = probe(true, [&[3], &[12], &[7], &[10]]).explanations.join("\n");
        for phrase in
            ["ICMP echo is 4.00 ms faster", "handshake is 5.00 ms slower", "PostgreSQL takes 3.00 ms more"]
        {
            assert!(said.contains(phrase), "{phrase:?} is not in: {said}");
        }
        let said = probe(true, [&[100], &[101], &[102], &[103]]).explanations.join("\n");
        assert!(!said.contains("slower") && !said.contains("faster"), "{said}");
    }
}
