//! One run of `snap`: when to look at the sessions and read the counters, and what to do without a connection.

mod closing;
pub mod fuzzing;
mod looking;
mod mark;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    thread::sleep,
    time::Duration,
};

use looking::Depth;
pub use mark::Mark;
use waitscope_model::{Interval, MILLISECOND, Nanos, SECOND};
use waitscope_sql::{Connection, ErrorKind, Login};

use crate::{
    Error, Part, Request,
    capture::Capture,
    clock::Clock,
    counters::Ledger,
    engine::{Engine, Server},
    link::Link,
    presence::Presence,
    roster::Roster,
    samples::Sampled,
    statements::Statements,
};

const BETWEEN_LOGINS: Nanos = 500 * MILLISECOND;
const LONGEST_LEAVING: Nanos = SECOND / 4;
const LONGEST_NAP: Nanos = 10 * MILLISECOND;
/// With two steps more, the most that one look stands for.
const LONGEST_SAMPLE: Nanos = 2 * SECOND;
const LOST: &str = "The connection was lost";
const HELD_UP: &str = "snap or the server was held up";

struct Line {
    link: Link,
    engine: Box<dyn Engine>,
}

pub struct Snapper {
    request: Request,
    login: Login,
    server: Server,
    clock: Clock,
    /// Or else when the next login is due, and why the last failed.
    line: Result<Line, (Nanos, String)>,
    /// How long the server's latest refusal of a login keeps us from another, and until when.
    restraint: (Nanos, Nanos),
    roster: Roster,
    ledger: Ledger,
    statements: Statements,
    sampled: Sampled,
    capture: Option<Capture>,
    /// The latest listing of all sessions.
    listing: Vec<Presence>,
    /// Up to when the sessions have been accounted for.
    seen_until: Nanos,
    next_reading: Nanos,
    period: Nanos,
    /// How long the latest two looks took.
    looks_took: [Nanos; 2],
    /// How long the readings at the interval's start and end took.
    readings_took: [Nanos; 2],
    denied: BTreeMap<String, String>,
    /// Of this interval.
    warnings: BTreeSet<String>,
    notes: BTreeSet<&'static str>,
}

fn greet(login: &Login, connection: Connection, request: &Request) -> Result<(Server, Line), Error> {
    let mut link = Link::new(connection);
    let (server, engine) = crate::opener_of(login.product())(&mut link, request)?;
    Ok((server, Line { link, engine }))
}

impl Snapper {
    /// Logs in, and begins the first interval.
    pub fn begin(request: Request) -> Result<Self, Error> {
        Self::log_in(request)?.begun()
    }

    fn begun(mut self) -> Result<Self, Error> {
        if let Ok(Line { link, engine }) = &mut self.line {
            self.roster = Roster::new(&self.request, &self.server, &engine.sessions(link, true)?)?;
        }
        let now = self.clock.now();
        (self.ledger, self.seen_until) = (Ledger::new(now), now);
        self.look(now, Depth::Everything)?;
        Ok(self)
    }

    fn log_in(request: Request) -> Result<Self, Error> {
        let mut login = Login::parse(&request.connect)?;
        Self::over(login.open_asking()?, login, request)
    }

    fn over(connection: Connection, login: Login, request: Request) -> Result<Self, Error> {
        let (server, line) = greet(&login, connection, &request)?;
        request.check(&server)?;
        let (roster, ledger, capture, listing, denied, warnings, notes) = Default::default();
        Ok(Self {
            statements: Statements::new(server.dialect),
            sampled: Sampled::new(&request.groupings),
            clock: Clock::new(),
            line: Ok(line),
            restraint: (0, 0),
            seen_until: 0,
            next_reading: 0,
            period: 0,
            looks_took: [0; 2],
            readings_took: [0; 2],
            request,
            login,
            server,
            roster,
            ledger,
            capture,
            listing,
            denied,
            warnings,
            notes,
        })
    }

    /// Such as "PostgreSQL 17.2 as ann at db:5432".
    pub fn target(&self) -> String {
        format!("{} {} as {}", self.server.engine, self.server.version, self.login)
    }

    /// Must come before any watching.
    pub fn capture_to(&mut self, out: Box<dyn Write>) -> Result<(), Error> {
        self.capture = Some(Capture::new(out, &self.server, self.clock, self.ledger.opened, self.samples())?);
        Ok(())
    }

    fn samples(&self) -> bool {
        self.request.parts.contains(&Part::Samples)
    }

    /// Every session that was named by its id has ended.
    pub fn has_nothing_left(&self) -> bool {
        self.roster.has_lost_all_named()
    }

    /// Samples about every `period` until `is_over`, which is told whether [nothing is left](Self::has_nothing_left).
    pub fn watch(&mut self, period: Duration, mut is_over: impl FnMut(bool) -> bool) -> Result<(), Error> {
        let period = period.as_nanos().min(1 << 56) as Nanos;
        self.period = period;
        // Uneven steps cannot fall in with the rhythm of a load.
        let step = || fastrand::u64(period * 3 / 4..=period * 5 / 4);
        let mut next_sample = self.seen_until + step();
        while !is_over(self.has_nothing_left()) {
            let now = self.clock.now();
            let depth = match &self.line {
                Err((due, _)) => (now >= *due).then_some(Depth::Everything),
                Ok(_) if now >= self.next_reading => Some(Depth::Perishable),
                Ok(_) => (self.samples() && now >= next_sample).then_some(Depth::Active),
            };
            match depth {
                Some(depth) => {
                    self.look_if_able(depth)?;
                    // A struggling server gets at least as long a rest as it took to answer.
                    let after = self.clock.now();
                    self.looks_took = [self.looks_took[1], after - now];
                    next_sample = (now + step()).max(after + (after - now));
                }
                None if self.samples() && next_sample > now => {
                    sleep(Duration::from_nanos((next_sample - now).min(LONGEST_NAP)))
                }
                None => sleep(Duration::from_nanos(LONGEST_NAP)),
            }
        }
        Ok(())
    }

    /// A server counts a session's last work as it leaves, a moment after its client has.
    pub fn let_counters_settle(&mut self) {
        let deadline = self.clock.now() + LONGEST_LEAVING;
        let Ok(Line { link, engine }) = &mut self.line else { return };
        let is_new = |it: &Presence| self.roster.is_newcomer(it) && self.roster.chooses(&self.request, it);
        while self.clock.now() < deadline
            && engine.sessions(link, true).is_ok_and(|all| all.iter().any(is_new))
        {
            sleep(Duration::from_nanos(2 * LONGEST_NAP));
        }
        sleep(self.server.lag);
    }

    /// Logs in again if need be. Gives the time of the look, and whether the server answered.
    fn look_if_able(&mut self, depth: Depth) -> Result<(Nanos, bool), Error> {
        let was_connected = self.line.is_ok();
        let tried = self.log_in_again().and_then(|()| {
            let at = self.clock.now();
            self.look(at, depth).map(|()| at)
        });
        let now = self.clock.now();
        match tried {
            Ok(at) => return Ok((at, true)),
            // More tries could lock the account.
            Err(Error::Sql(error)) if error.kind == ErrorKind::Password => {
                self.line = Err((Nanos::MAX, error.to_string()))
            }
            Err(Error::Sql(error)) => {
                self.line = Err((if was_connected { now } else { now + BETWEEN_LOGINS }, error.to_string()))
            }
            Err(error) => return Err(error),
        }
        Ok((now, false))
    }

    fn log_in_again(&mut self) -> Result<(), Error> {
        match &self.line {
            Ok(_) => return Ok(()),
            Err((Nanos::MAX, reason)) => return Err(ErrorKind::Password.because(reason).into()),
            Err((_, reason)) if self.clock.now() < self.restraint.1 => {
                return Err(ErrorKind::Other.because(reason).into());
            }
            Err(_) => {}
        }
        let opened = self.login.open();
        // MariaDB blocks a host after some hundred failures in a row, and with it any application there.
        let pause = match &opened {
            Ok(_) => 0,
            Err(error) if error.kind == ErrorKind::Lost => self.restraint.0,
            Err(_) => BETWEEN_LOGINS.max(2 * self.restraint.0),
        };
        self.restraint = (pause, self.clock.now() + pause);
        let (server, line) = greet(&self.login, opened?, &self.request)?;
        self.follow(&server.identity, server.started)?;
        self.note_absence(self.clock.now())?;
        self.ledger.connect_anew();
        (self.server, self.line) = (server, Ok(line));
        Ok(())
    }

    /// Compares the server with how it was at another time.
    fn follow(&mut self, identity: &str, started: u64) -> Result<(), Error> {
        if identity != self.server.identity {
            return Err(Error::Refused(format!(
                "{} now leads to another server or database, whose counters cannot be compared. Begin again",
                self.login
            )));
        }
        if started != self.server.started {
            self.warnings.insert("The server was restarted.".to_owned());
        }
        Ok(())
    }

    fn note_absence(&mut self, until: Nanos) -> Result<(), Error> {
        let Err((_, reason)) = &self.line else { return Ok(()) };
        self.note_gap(until, LOST, &format!(": {}", reason.trim_end_matches('.')))
    }

    fn note_gap(&mut self, until: Nanos, what: &str, why: &str) -> Result<(), Error> {
        let away = Interval::new(std::mem::replace(&mut self.seen_until, until), until);
        let from = self.clock.wall_time(away.start);
        let warning = format!(
            "{what} at {} for {:.1} s, which have no samples{why}.",
            from.zone.to_datetime(from.instant).strftime("%T"),
            away.duration() as f64 / 1e9
        );
        self.capture.as_mut().map(|capture| capture.lose(away, &warning)).transpose()?;
        self.warnings.insert(warning);
        Ok(())
    }

    pub fn finish(self) -> Result<(), Error> {
        Ok(self.capture.map_or(Ok(()), Capture::finish)?)
    }
}
