//! What the labs share: their flags, what they say while they run, and how they end.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use anyhow::{Result, bail};
use clap::{Args, ValueEnum, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use signal_hook::consts::SIGHUP;
use waitscope_analysis::lab::{Case, LabFile};
use waitscope_lab::{
    Installation,
    experiment::{self, Audience, ErrorKind, Login, Place, Product, Record, Schedule, Stage},
};
use waitscope_render::printable;

use crate::{
    exit::{Outcome, Usage, say, shell_word},
    live::Interrupt,
    output::{Output, free_name},
    view::{self, PlainFormat},
};

#[derive(Args)]
#[command(next_help_heading = "Runs and results")]
pub struct Common {
    /// Measured runs of each case
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=10_000))]
    repeats: u32,
    /// Runs of each case before those, which are thrown away
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(..=1000))]
    warm_ups: u32,
    /// The file for `waitscope diff`, which must not exist yet [default: waitscope-lab-NAME.json, or the next free name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How to print the results
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
}

impl Common {
    /// Where `--print-sql` writes.
    pub fn sql_output(&self) -> Result<Output> {
        Output::new(self.output.as_deref())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Engine {
    #[value(alias = "postgres")]
    Postgresql,
    Mariadb,
    /// With --connect or --print-sql; not yet run on a real Oracle Database
    Oracle,
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// The kind of throwaway server, or of SQL to print
    #[arg(long, value_enum, conflicts_with = "connect")]
    engine: Option<Engine>,
    /// Work in a new schema on this server, as in postgresql://ann@db/test, mariadb://ann@db or system@db/pdb1
    #[arg(long, value_name = "LOGIN")]
    connect: Option<String>,
    /// The throwaway PostgreSQL's bin folder [default: the newest installed]
    #[arg(long, value_name = "FOLDER", conflicts_with = "connect")]
    postgres: Option<PathBuf>,
    /// Print the SQL, and run nothing
    #[arg(long)]
    pub print_sql: bool,
    /// Do not trace the runs, which then have no DB time or profile
    #[arg(long)]
    no_record: bool,
}

impl Server {
    fn login(&self) -> Result<Option<Login>> {
        self.connect.as_deref().map(Login::parse).transpose().map_err(|error| match error.kind {
            ErrorKind::Usage => Usage(format!("cannot use --connect: {error}")).into(),
            _ => error.into(),
        })
    }

    /// The one that was asked for, if any was.
    pub fn product(&self) -> Result<Option<Product>> {
        let of_engine = self.engine.map(|engine| match engine {
            Engine::Postgresql => Product::Postgres,
            Engine::Mariadb => Product::MariaDb,
            Engine::Oracle => Product::Oracle,
        });
        Ok(self.login()?.map(|login| login.product()).or(of_engine))
    }

    /// That of `--connect`, or else a throwaway server of this product.
    pub fn place(&self, product: Product) -> Result<Place> {
        Ok(match (self.login()?, product) {
            (Some(login), _) => Place::Connect(Box::new(login)),
            (None, Product::Postgres) => {
                Place::Postgres(self.postgres.as_deref().map_or_else(Installation::newest, Installation::at)?)
            }
            (None, Product::MariaDb) => Place::MariaDb,
            (None, Product::Oracle) => {
                let remedy =
                    "there is no throwaway Oracle. Name a database with --connect, or add --print-sql";
                return Err(Usage(remedy.to_owned()).into());
            }
        })
    }

    pub fn record(&self, wanted: Record) -> Record {
        if self.no_record { Record::Nothing } else { wanted }
    }
}

struct Console {
    interrupt: Interrupt,
    bar: ProgressBar,
    warnings: Mutex<Vec<String>>,
}

impl Audience for Console {
    fn tell(&self, news: &str) {
        self.bar.suspend(|| say(format_args!("waitscope: {news}")));
    }

    fn warn(&self, warning: &str) {
        if let Ok(mut warnings) = self.warnings.lock()
            && !warnings.iter().any(|known| known == warning)
        {
            self.bar.suspend(|| say(format_args!("warning: {warning}")));
            warnings.push(warning.to_owned());
        }
    }

    fn progress(&self, done: usize, of: usize, doing: &str) {
        self.bar.set_length(of as u64);
        self.bar.set_position(done as u64);
        self.bar.set_message(printable(doing));
    }

    fn wants_stop(&self) -> bool {
        self.interrupt.came()
    }
}

/// One run of a `lab` command.
pub struct Lab {
    /// Its `servers` and `settings` are the command's to fill.
    pub file: LabFile,
    pub schedule: Schedule,
    console: Arc<Console>,
    path: PathBuf,
    format: PlainFormat,
}

/// The saved file and the JSON are the same: every run, and what they show.
#[derive(Serialize)]
struct Document<'a, S> {
    #[serde(flatten)]
    file: &'a LabFile,
    summary: &'a S,
}

impl Lab {
    /// Refuses a file that cannot be written now, before any work is done.
    pub fn begin(name: &str, common: &Common) -> Result<Self> {
        let path =
            common.output.clone().unwrap_or_else(|| free_name(&format!("waitscope-lab-{name}"), "json"));
        let output = Output::new(Some(&path))?;
        output.open()?;
        output.remove();
        let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len}  {wide_msg}")?.progress_chars("=> ");
        let (interrupt, bar) = (Interrupt::catch(&[SIGHUP])?, ProgressBar::no_length().with_style(style));
        let file = LabFile {
            lab: name.to_owned(),
            schema: 1,
            started: format!("{:.0}", jiff::Timestamp::now()),
            machine: Some(experiment::this_machine()),
            servers: BTreeMap::new(),
            settings: BTreeMap::new(),
            cases: Vec::new(),
            warnings: Vec::new(),
        };
        let schedule = Schedule { warm_ups: common.warm_ups, repeats: common.repeats };
        let console = Arc::new(Console { interrupt, bar, warnings: Mutex::default() });
        Ok(Self { file, schedule, console, path, format: common.format })
    }

    pub fn audience(&self) -> Arc<dyn Audience> {
        Arc::clone(&self.console) as _
    }

    /// Notes the server's version, whether it is on this host, and whether probes slow it.
    pub fn describe(&mut self, stage: &Stage) {
        self.file.servers.insert(stage.product.name().to_owned(), stage.version.clone());
        self.file
            .settings
            .insert("recorded".to_owned(), if stage.is_recording() { "yes" } else { "no" }.into());
        self.file.machine.take_if(|_| stage.processes.is_none());
    }

    /// Ends without results.
    pub fn give_up(self, error: experiment::Error) -> Result<Outcome> {
        self.console.bar.finish_and_clear();
        // After Ctrl-C, a statement fails because we have ended its session.
        if !self.console.wants_stop() || matches!(error, experiment::Error::Cannot(_)) {
            return Err(error.into());
        }
        bail!("interrupted before any run had finished, so there are no results")
    }

    /// Saves and shows the runs that finished, whatever the `ending`.
    pub fn end<S: Serialize>(
        mut self,
        cases: Vec<Case>,
        ending: Result<(), experiment::Error>,
        summarise: impl FnOnce(&LabFile) -> S,
        text: impl FnOnce(&LabFile, &S, bool, &mut dyn std::io::Write) -> std::io::Result<()>,
        has_problem: impl FnOnce(&S) -> bool,
    ) -> Result<Outcome> {
        self.console.bar.finish_and_clear();
        let is_interrupted = ending.is_err() && self.console.wants_stop();
        if cases.is_empty() {
            return self.give_up(ending.err().unwrap_or(experiment::Error::Interrupted));
        }
        let runs: usize = cases.iter().map(|case| case.runs.len()).sum();
        if ending.is_err() {
            let cause = if is_interrupted { "was interrupted" } else { "ended in an error" };
            self.console.warn(&format!("The lab {cause}. Runs that had finished, and are kept: {runs}."));
        }
        self.file.cases = cases;
        self.file.warnings = self.console.warnings.lock().map(|it| it.clone()).unwrap_or_default();
        let summary = summarise(&self.file);
        let json = |out: &mut dyn std::io::Write| {
            waitscope_render::json(&Document { file: &self.file, summary: &summary }, out)
        };

        // The results are shown even if the file's name has been taken meanwhile.
        let saved = Output::new(Some(&self.path)).and_then(|output| output.write(json).map(|()| output));
        if saved.as_ref().ok() != Some(&Output::Standard) {
            let color = view::has_color(&Output::Standard);
            Output::Standard.write(|out| match self.format {
                PlainFormat::Text => text(&self.file, &summary, color, out),
                PlainFormat::Json => json(out),
            })?;
        }
        if saved? != Output::Standard && self.path.is_file() {
            let name = shell_word(&self.path.to_string_lossy());
            say(format_args!("\nwaitscope: saved. To compare a later run: waitscope diff {name} LATER.json"));
        }
        match ending {
            Err(error) if !matches!(error, experiment::Error::Interrupted) => Err(error.into()),
            _ => Ok(if has_problem(&summary) { Outcome::CheckFailed } else { Outcome::Done }),
        }
    }
}
