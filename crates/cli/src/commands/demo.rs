//! `waitscope demo`

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Args;
use signal_hook::consts::SIGHUP;
use waitscope_analysis::{Filter, Fold};
use waitscope_format::{Reader, Resolution};
use waitscope_host::Host;
use waitscope_lab::{Cluster, Installation, Setup, Shop};
use waitscope_recorder::{Options, Recording, check_host};

use crate::{
    exit::{Outcome, say},
    live::{self, Interrupt},
    output::{Output, is_taken},
    view::{self, Format, PlainFormat},
};

const TOP: usize = 5;

/// Trace a throwaway PostgreSQL under load, and show the report
///
/// Starts a server with its own folder and socket as an unprivileged user, and drives cold reads,
/// commits and a lock conflict. It touches no other server, and removes its own. Needs root.
#[derive(Args)]
pub struct Arguments {
    /// Where to write the HTML report [default: waitscope-demo.html, or the next free name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also keep the capture, to try `waitscope report` on
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// How long to record
    #[arg(long, value_name = "TIME", value_parser = live::duration, default_value = "10s")]
    duration: Duration,
    /// PostgreSQL's bin folder [default: the newest installed]
    #[arg(long, value_name = "FOLDER")]
    postgres: Option<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let page_path = arguments.output.clone().unwrap_or_else(free_page_name);
    let page = Output::new(Some(&page_path))?;
    let kept = arguments.capture.as_deref().map(|path| Output::new(Some(path))).transpose()?;
    check_host(&Host::local())?;
    let Some(capture) = record_shop(&arguments)? else {
        say("waitscope: interrupted. The throwaway server is gone.");
        return Ok(Outcome::Done);
    };

    let mut fold = Fold::new(Filter::default(), true);
    for record in Reader::new(&capture[..], Resolution::Finest) {
        fold.add(record?);
    }
    let report = view::finish(fold)?;
    let format = if arguments.format == PlainFormat::Json { Format::Json } else { Format::Text };
    view::show(&report, format, TOP, &Output::Standard)?;
    view::show(&report, Format::Html, TOP, &page)?;
    kept.map(|kept| kept.write(|out| out.write_all(&capture))).transpose()?;
    say(format_args!(
        "\nwaitscope: the throwaway server is gone. The HTML report is {}",
        page_path.display()
    ));
    Ok(Outcome::Done)
}

fn free_page_name() -> PathBuf {
    let mut name = PathBuf::from("waitscope-demo.html");
    for number in 2.. {
        if !is_taken(&name) {
            break;
        }
        name = format!("waitscope-demo-{number}.html").into();
    }
    name
}

/// Gives the capture, or nothing if the user interrupted before it began.
fn record_shop(arguments: &Arguments) -> Result<Option<Vec<u8>>> {
    let interrupt = Interrupt::catch(&[SIGHUP])?;
    let installation = arguments.postgres.as_deref().map_or_else(Installation::newest, Installation::at)?;
    say(format_args!(
        "waitscope: starting a throwaway PostgreSQL {} and stocking a small shop",
        installation.major
    ));
    let settings = Shop::SETTINGS.map(str::to_owned).into();
    let cluster = Cluster::start(&installation, Setup { settings, ..Setup::default() })?;
    let shop = (!interrupt.came()).then(|| Shop::open(&cluster)).transpose()?;
    let Some(shop) = shop.filter(|_| !interrupt.came()) else { return Ok(None) };

    let duration = Some(arguments.duration);
    let recording = Recording::prepare(
        Host::local(),
        &Options { pid: Some(cluster.pid()), duration, ..Options::default() },
    )?;
    let mut capture = Vec::new();
    shop.run(|| live::record(recording, duration, &mut capture, &interrupt))??;
    Ok(Some(capture))
}
