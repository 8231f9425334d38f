//! The flags of `waitscope snap`.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, Subcommand, ValueEnum, builder::RangedU64ValueParser};
use waitscope_analysis::{SessionSpec, snap::Attribute};
use waitscope_snap::{Part, Request};

use crate::{
    values,
    view::{DEFAULT_TOP, StreamFormat},
};

/// Show how a database's counters grew, and sample its active sessions
///
/// Needs a login to PostgreSQL, MariaDB or Oracle Database and no root, so it works on a managed database too.
/// It creates nothing there. With no other flags it watches the whole instance for 5 seconds.
/// It has not yet been run against a real Oracle Database.
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    subcommand_value_name = "STEP",
    subcommand_help_heading = "Steps"
)]
#[command(after_help = "Examples:
  waitscope snap --connect postgresql://monitor@db/shop --interval 5s
  waitscope snap --connect mariadb://monitor@db --group-by user,wait -o slow.wsc
  waitscope snap -- psql -f nightly.sql
  waitscope snap begin --connect '/ as sysdba' --session 793
  waitscope snap end")]
pub struct Arguments {
    #[command(subcommand)]
    pub step: Option<Step>,
    /// Watch for as long as this runs
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["count", "duration"])]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub timing: Timing,
    /// Group samples by these, such as wait,statement; repeat it for more tables [columns: session, pid, role, user,
    /// database, application, client, service, action, client-id, wait, class, statement, sql-id, blocker, p1, p2, p3]
    #[arg(long, value_name = "COLUMNS", value_parser = grouping)]
    pub group_by: Vec<Grouping>,
    #[command(flatten)]
    pub showing: Showing,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Subcommand)]
pub enum Step {
    /// Read the counters, and keep them for `snap end`
    Begin {
        #[command(flatten)]
        state: State,
        #[command(flatten)]
        target: Box<Target>,
    },
    /// Show how the counters grew since `snap begin`
    End {
        #[command(flatten)]
        state: State,
        /// Keep the beginning, for another `snap end`
        #[arg(long)]
        keep: bool,
        #[command(flatten)]
        showing: Showing,
    },
}

#[derive(Args)]
pub struct State {
    /// Where the beginning is kept [default: ~/.local/state/waitscope/snap.json]
    #[arg(long = "state", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct Timing {
    /// Show a result this often, until --count, --duration or Ctrl-C
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub interval: Option<Duration>,
    /// How many intervals to show
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<u32>::new().range(1..), conflicts_with = "duration")]
    pub count: Option<u32>,
    /// How long to watch, such as 10s, 5m or 1h30m
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub duration: Option<Duration>,
    /// The time between samples
    #[arg(long, value_name = "TIME", value_parser = values::time_with_unit, default_value = "100ms")]
    pub sample_every: Duration,
}

#[derive(Args)]
pub struct Showing {
    /// Only statistics and waits with this in their names; may be repeated
    #[arg(long = "match", value_name = "TEXT")]
    pub names: Vec<String>,
    /// How many groups, sessions, statements, tables and processes the text shows
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub top: usize,
    /// How to print the results
    #[arg(long, value_enum, default_value = "text")]
    pub format: StreamFormat,
    /// Also write a capture for report, top and heatmap, which must not exist yet; - is standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Target {
    /// A postgresql:// or mariadb:// URL, a libpq string, USER@HOST:PORT/SERVICE or '/ as sysdba', without a password
    /// [default: PostgreSQL, by the PG* variables]
    #[arg(long, value_name = "LOGIN")]
    connect: Option<String>,
    /// Read only these [default: all]
    #[arg(long, value_name = "PARTS", value_enum, value_delimiter = ',')]
    gather: Vec<Gather>,
    /// Show the instance's counters, though sessions are chosen
    #[arg(long)]
    instance: bool,
    #[command(flatten)]
    sessions: Sessions,
}

#[derive(Args)]
#[command(next_help_heading = "Choosing sessions (each may be repeated; * in a name is any text)")]
struct Sessions {
    /// This session and its parallel workers: a pid, a connection id, or Oracle's SID or SID.SERIAL; or `all`
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = session)]
    session: Vec<String>,
    /// The session of this process or thread on the database host
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// This kind of process, such as checkpointer or LGWR
    #[arg(long, value_name = "NAME")]
    role: Vec<String>,
    /// This database user
    #[arg(long, value_name = "NAME")]
    user: Vec<String>,
    /// This database
    #[arg(long, value_name = "NAME")]
    database: Vec<String>,
    /// This application name, which is Oracle's module
    #[arg(long, visible_alias = "module", value_name = "NAME")]
    application: Vec<String>,
    /// This client's address, or in Oracle, its machine
    #[arg(long, value_name = "NAME")]
    client: Vec<String>,
    /// This Oracle service
    #[arg(long, value_name = "NAME")]
    service: Vec<String>,
    /// This Oracle action
    #[arg(long, value_name = "NAME")]
    action: Vec<String>,
    /// This Oracle client identifier
    #[arg(long, value_name = "NAME")]
    client_id: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Gather {
    Samples,
    Statistics,
    Waits,
    Histograms,
    Statements,
    Tables,
    Os,
}

#[derive(Clone)]
pub struct Grouping(Vec<Attribute>);

fn session(text: &str) -> Result<String, String> {
    match text {
        "all" => Ok("*".to_owned()),
        _ => text
            .parse::<SessionSpec>()
            .map(|it| it.to_string())
            .map_err(|_| "give a number, SID.SERIAL or all".to_owned()),
    }
}

/// Snapper's `+` and Oracle's names are taken too.
fn grouping(text: &str) -> Result<Grouping, String> {
    let mut by = Vec::new();
    for name in text.to_lowercase().replace('-', "_").split([',', '+']).map(str::trim) {
        let key = match name {
            "event" => "wait",
            "wait_class" => "class",
            "sid" => "session",
            "module" => "application",
            "username" => "user",
            "blocking_session" => "blocker",
            key => key,
        };
        let (attribute, ..) = Attribute::ALL.into_iter().find(|it| it.1 == key).ok_or_else(|| {
            format!("the columns are {}", Attribute::ALL.map(|it| it.1.replace('_', "-")).join(", "))
        })?;
        by.extend((!by.contains(&attribute)).then_some(attribute));
    }
    Ok(Grouping(by))
}

impl Target {
    pub fn request(self, groupings: Vec<Grouping>, names: Vec<String>) -> Request {
        let Sessions { session, pid, role, user, database, application, client, service, action, client_id } =
            self.sessions;
        let filters = [
            (Attribute::Session, session),
            (Attribute::Pid, pid.iter().map(u32::to_string).collect()),
            (Attribute::Role, role),
            (Attribute::User, user),
            (Attribute::Database, database),
            (Attribute::Application, application),
            (Attribute::Client, client),
            (Attribute::Service, service),
            (Attribute::Action, action),
            (Attribute::ClientId, client_id),
        ];
        let part = |gather: &Gather| match gather {
            Gather::Samples => Part::Samples,
            Gather::Statistics => Part::Statistics,
            Gather::Waits => Part::Waits,
            Gather::Histograms => Part::Histograms,
            Gather::Statements => Part::Statements,
            Gather::Tables => Part::Tables,
            Gather::Os => Part::Os,
        };
        let usual = [
            [Attribute::Wait, Attribute::Class, Attribute::Statement],
            [Attribute::Session, Attribute::User, Attribute::Wait],
        ];
        Request {
            connect: self.connect.unwrap_or_default(),
            filters: filters.into_iter().filter(|(_, values)| !values.is_empty()).collect(),
            with_instance: self.instance,
            parts: if self.gather.is_empty() { Gather::value_variants() } else { &self.gather }
                .iter()
                .map(part)
                .collect(),
            groupings: match groupings.is_empty() {
                true => usual.map(Vec::from).into(),
                false => groupings.into_iter().map(|it| it.0).collect(),
            },
            names,
        }
    }
}
