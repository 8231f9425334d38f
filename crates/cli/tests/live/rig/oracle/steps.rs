//! What a session can be told to do, and the stand-in's commands for it.

use std::fmt::{Display, Write};

use waitscope_engines::oracle::sql_hash;

pub const TCP_DRIVER: u64 = 1_413_697_536;

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// A parse, and an execution that takes these steps. Inside another, it is recursive SQL.
    Execute(&'a str, &'a [Step<'a>]),
    /// The reads, 'PGA memory operation' and 'log file sync' do their work first. A read is of p3 blocks at block p2.
    Wait(Wait<'a>),
    /// A wait that lasts as long as these steps, whose waits are nested in it. The trace has its whole length.
    During(Wait<'a>, &'a [Step<'a>]),
    /// A wait that lasts until another session's `Post`.
    Held(Wait<'a>),
    /// Wakes the session that has this `semaphore`.
    Post(u16),
    /// This many waits with nothing in or between them.
    Burst(Wait<'a>, u64),
    /// Seconds of CPU time.
    Burn(f64),
    /// This many consistent gets of a block in the cache.
    Hits(Block, u64),
    /// One current get of a block in the cache.
    Current(Block),
    /// A consistent get that reads this many blocks: one is a sequential read, and more a scattered one.
    Miss(Block, u32),
    /// Of this many blocks. As in Oracle, it is submitted before its wait, and reaped inside it.
    DirectRead(Block, u32),
    /// A 'log file sync' that lasts until the log writer has written.
    Commit,
    /// The process takes up another session, as a shared server does.
    SwitchTo { sid: u32, serial: u32, user: &'a str },
    /// Turns the session's own trace off or on. It is on at first.
    SqlTrace(bool),
    /// A hard parse alone. Its trace gets the text that `opiprs` found, after `PARSED`.
    Parse(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Wait<'a> {
    pub name: &'a str,
    /// The least that it takes.
    pub seconds: f64,
    pub parameters: [u64; 3],
    pub object: Option<u32>,
}

impl<'a> Wait<'a> {
    pub fn of(name: &'a str, seconds: f64) -> Self {
        Self { name, seconds, parameters: [0; 3], object: None }
    }

    pub fn with(self, parameters: [u64; 3]) -> Self {
        Self { parameters, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub tablespace: u32,
    pub file: u32,
    pub number: u32,
    /// The block's address is its number alone.
    pub is_bigfile: bool,
    pub object: u32,
    pub data_object: u32,
}

impl Block {
    fn read(self, name: &str, blocks: u32) -> Wait<'_> {
        let parameters = [self.file, self.number, blocks].map(u64::from);
        Wait { name, seconds: 0.0, parameters, object: Some(self.object) }
    }
}

/// Commands, as `foreground.c` reads them.
#[derive(Default)]
pub struct Request(pub String);

impl Request {
    pub fn command(&mut self, command: impl Display) {
        let _ = write!(self.0, "{command}\0");
    }

    /// What `last` means is up to the verb.
    pub fn about_wait(&mut self, verb: &str, wait: Wait, last: u64) {
        let ([p1, p2, p3], object) = (wait.parameters, wait.object.unwrap_or(u32::MAX));
        self.command(format_args!("{verb} {p1} {p2} {p3} {object} {last}|{}", wait.name));
    }

    /// An empty text is no statement.
    pub fn statement(&mut self, text: &str) {
        let verb = text.split_whitespace().next().unwrap_or_default().to_lowercase();
        let codes = [("insert", 2), ("select", 3), ("update", 6), ("delete", 7), ("commit", 44)];
        let code = codes.iter().find(|(known, _)| *known == verb).map_or(47, |(_, code)| *code);
        self.command(format_args!("statement {} {code}|{text}", sql_hash(text.as_bytes())));
    }

    pub fn read_into_cache(&mut self, block: Block, blocks: u32, wait: Wait) {
        self.step(Step::Hits(block, 1));
        self.command(format_args!("miss {blocks}"));
        self.step(Step::Wait(wait));
        self.command(format_args!("verify {blocks}"));
    }

    pub fn read_directly(&mut self, block: Block, blocks: u32, wait: Wait) {
        self.block(block);
        self.step(Step::Wait(wait));
        self.command(format_args!("verify {blocks}"));
    }

    fn block(&mut self, block: Block) {
        let rdba = if block.is_bigfile { block.number } else { block.file << 22 | block.number };
        self.command(format_args!(
            "block {} {rdba} {} {}",
            block.tablespace, block.data_object, block.object
        ));
    }

    pub fn step(&mut self, step: Step) {
        match step {
            Step::Execute(text, steps) => {
                for (phase, steps) in [("PARSE", &[][..]), ("EXEC", steps)] {
                    self.command("begin-call");
                    self.statement(text);
                    steps.iter().for_each(|&step| self.step(step));
                    self.command(format_args!("end-call|{phase}"));
                }
            }
            Step::Wait(wait) => self.about_wait("wait", wait, microseconds(wait.seconds)),
            Step::During(wait, steps) => {
                self.about_wait("wait-begin", wait, 0);
                steps.iter().for_each(|&step| self.step(step));
                self.command("end-wait");
            }
            Step::Held(wait) => {
                self.about_wait("wait-begin", wait, 0);
                self.command("await-post");
                self.command("end-wait");
            }
            Step::Post(semaphore) => self.command(format_args!("post {semaphore}")),
            Step::Burst(wait, times) => self.about_wait("wait-often", wait, times),
            Step::Burn(seconds) => self.command(format_args!("burn {}", microseconds(seconds))),
            Step::Hits(block, times) => {
                self.block(block);
                self.command(format_args!("get 0 {times}"));
            }
            Step::Current(block) => {
                self.block(block);
                self.command("get 1 1");
            }
            Step::Miss(block, blocks) => {
                let name = if blocks == 1 { "db file sequential read" } else { "db file scattered read" };
                self.read_into_cache(block, blocks, block.read(name, blocks));
            }
            Step::DirectRead(block, blocks) => {
                self.read_directly(block, blocks, block.read("direct path read", blocks));
            }
            Step::Commit => {
                self.command("commit");
                self.step(Step::Wait(Wait::of("log file sync", 0.0).with([4711, 9_000_001, 0])));
            }
            Step::SwitchTo { sid, serial, user } => {
                self.command(format_args!("log-on {sid} {serial}|{user}"))
            }
            Step::Parse(text) => self.command(format_args!("parse|{text}")),
            Step::SqlTrace(is_on) => self.command(format_args!("trace {}", u8::from(is_on))),
        }
    }
}

fn microseconds(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}
