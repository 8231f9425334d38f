//! `waitscope demo`

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use signal_hook::consts::SIGHUP;
use waitscope_analysis::{Filter, Fold};
use waitscope_format::{Reader, Resolution};
use waitscope_host::Host;
use waitscope_lab::{FAULTS, Fault, Installation, Scene};
use waitscope_recorder::{Options, Recording, check_host};

use crate::{
    exit::{Outcome, Usage, say},
    live::{self, Interrupt},
    output::{Output, free_name},
    values,
    view::{self, Format, PlainFormat},
};

const TOP: usize = 5;

/// Trace a throwaway PostgreSQL under load, and show the report
///
/// Starts a server with its own folder and socket as an unprivileged user, and drives cold reads,
/// commits and a lock conflict, or plants the faults that are named. It touches no other server, and removes its own. Needs root.
#[derive(Args)]
pub struct Arguments {
    /// Plant this fault, or several with commas between
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = fault())]
    fault: Vec<&'static Fault>,
    /// Draw the sizes and names of an earlier run [default: new ones]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Where to write the HTML report [default: waitscope-demo.html, or the next free name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also keep the capture, to try `waitscope report` on
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// How long to record
    #[arg(long, value_name = "TIME", value_parser = values::duration, default_value = "10s")]
    duration: Duration,
    /// PostgreSQL's bin folder [default: the newest installed]
    #[arg(long, value_name = "FOLDER")]
    postgres: Option<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
}

fn fault() -> impl TypedValueParser<Value = &'static Fault> {
    let names = FAULTS.iter().map(|fault| PossibleValue::new(fault.name).help(fault.about));
    PossibleValuesParser::new(names).try_map(|name| Fault::named(&name).ok_or("it is no fault's name"))
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    if let Some(Fault { name, .. }) = Fault::misfit(&arguments.fault) {
        return Err(Usage(format!(
            "the fault {name} cannot be planted twice or beside these. Name it alone"
        ))
        .into());
    }
    let page_path = arguments.output.clone().unwrap_or_else(|| free_name("waitscope-demo", "html"));
    let page = Output::new(Some(&page_path))?;
    let kept = arguments.capture.as_deref().map(|path| Output::new(Some(path))).transpose()?;
    check_host(&Host::local())?;
    let Some(capture) = record_scene(&arguments)? else {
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

/// Gives the capture, or nothing if the user interrupted before it began.
fn record_scene(arguments: &Arguments) -> Result<Option<Vec<u8>>> {
    let interrupt = Interrupt::catch(&[SIGHUP])?;
    let installation = arguments.postgres.as_deref().map_or_else(Installation::newest, Installation::at)?;
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let names: Vec<_> = arguments.fault.iter().map(|fault| fault.name).collect();
    let plan = match names[..] {
        [] => "stocking a small shop".to_owned(),
        _ => format!("planting {} with --seed {seed}", names.join(" and ")),
    };
    say(format_args!("waitscope: starting a throwaway PostgreSQL {} and {plan}", installation.major));
    let mut scene = Scene::open(&installation, &arguments.fault, seed)?;
    if interrupt.came() {
        return Ok(None);
    }

    let (duration, server) = (Some(arguments.duration), scene.traced());
    let mut options = Options { pid: Some(server.pid()), duration, ..Options::default() };
    // In a hang there is no slot for a login, and then relations go unnamed.
    options.connect = server.connect("waitscope").is_ok().then(|| server.conninfo());
    let mut capture = Vec::new();
    let recording = Recording::prepare(Host::local(), &options)?;
    live::record(recording, duration, waitscope_format::Writer::new(&mut capture)?, &|| interrupt.came())?;
    scene.check()?;
    Ok(Some(capture))
}
