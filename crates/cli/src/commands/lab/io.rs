//! `waitscope lab io`

use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use waitscope_analysis::{
    lab::io::{self, Summary, summarise},
    units::bytes,
};
use waitscope_lab::{
    experiment::{Product, Record},
    io::{IoLab, Load, script},
};

use super::frame::{Common, Lab, Server};
use crate::{
    exit::{Outcome, Usage},
    values,
};

/// The largest that any of the servers uses by default.
const BLOCK: u64 = 16 << 10;

/// Measure random reads by number of sessions, as SLOB does: read requests, DB time and CPU a second
///
/// Each session has a table of its own, with one row in each block, and reads it at random through an index.
/// Runs on a throwaway PostgreSQL or MariaDB, or with --connect in a new schema that it removes again. As root it
/// also records each run. Exits with 3 if physical reads did not reach a device, or logical ones missed the cache.
/// For Oracle it has not yet been run on a real Oracle Database.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope lab io -o before.json        # then reboot with other kernel options
  sudo waitscope lab io -o after.json
  waitscope diff before.json after.json
  waitscope lab io --engine mariadb --mode logical --updates 20
  waitscope lab io --engine oracle --print-sql")]
pub struct Arguments {
    /// Where the blocks should come from
    #[arg(long, value_enum, default_value = "physical")]
    mode: Mode,
    /// The numbers of sessions to compare, with commas between
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,2,4,8", value_parser = value_parser!(u32).range(1..=1024))]
    sessions: Vec<u32>,
    /// The size of each session's table, such as 64M or 2G
    #[arg(long, value_name = "SIZE", default_value = "64M", value_parser = values::size)]
    working_set: u64,
    /// The blocks that one operation visits
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..=65_536))]
    blocks: u32,
    /// The share of operations that update their rows and commit
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    updates: u32,
    /// The length of one run
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = values::duration)]
    duration: Duration,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// From the device, past the server's cache and the page cache
    Physical,
    /// From the server's cache
    Logical,
}

fn percent(text: &str) -> Result<u32, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|it| *it <= 100)
        .ok_or("give a whole percentage, from 0 to 100")
}

impl Arguments {
    fn load(&self) -> Result<Load, Usage> {
        if u64::from(self.blocks) * BLOCK > self.working_set {
            return Err(Usage(
                "an operation may visit more blocks than a table has. Lower --blocks, or raise --working-set"
                    .to_owned(),
            ));
        }
        let mut sessions = self.sessions.clone();
        sessions.sort_unstable();
        sessions.dedup();
        Ok(Load {
            mode: match self.mode {
                Mode::Physical => io::Mode::Physical,
                Mode::Logical => io::Mode::Logical,
            },
            working_set: self.working_set,
            blocks: self.blocks,
            update_percent: self.updates,
            sessions,
            duration: self.duration,
        })
    }
}

fn settings(load: &Load) -> [(String, String); 5] {
    [
        ("mode", format!("{:?}", load.mode).to_lowercase()),
        ("working set", format!("{} a session", bytes(load.working_set as f64))),
        ("blocks an operation", load.blocks.to_string()),
        ("updates", format!("{}%", load.update_percent)),
        ("run", format!("{} s", load.duration.as_secs_f64())),
    ]
    .map(|(name, value)| (name.to_owned(), value))
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let (load, server) = (arguments.load()?, &arguments.server);
    let product = server.product()?.unwrap_or(Product::Postgres);
    if server.print_sql {
        let script = script(product, &load)?;
        arguments.common.sql_output()?.write(|out| out.write_all(script.as_bytes()))?;
        return Ok(Outcome::Done);
    }
    let place = server.place(product)?;
    let mut lab = Lab::begin("io", &arguments.common)?;
    let audience = lab.audience();
    if product == Product::Oracle {
        audience.warn("This lab has not yet been run on a real Oracle Database.");
    }
    let mut tables = match IoLab::open(place, &load, server.record(Record::Profile), lab.audience()) {
        Ok(tables) => tables,
        Err(error) => return lab.give_up(error),
    };
    lab.describe(&tables.stage);
    lab.file.settings.extend(settings(&load));

    let runs = lab.schedule.run(load.cases(), &*audience, |position, _| tables.run(position));
    let (block_bytes, device) = (tables.block_bytes, tables.device().map(str::to_owned));
    let closed = tables.close();
    let (cases, ending) = runs.finish();
    // A failed removal has been told already, and must not hide what went wrong before.
    let ending = if audience.wants_stop() { closed.and(ending) } else { ending.and(closed) };
    lab.end(
        cases,
        ending,
        |file| summarise(file, load.mode, block_bytes, device),
        waitscope_render::lab::io::text,
        |summary: &Summary| summary.check.passed == Some(false),
    )
}
