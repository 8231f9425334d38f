//! The filter flags that all views share.

use clap::{Args, builder::NonEmptyStringValueParser};
use waitscope_analysis::{Filter, SessionSpec, TimeSpec};

#[derive(Args, Default)]
#[command(next_help_heading = "Filters (all but the times may be repeated)")]
pub struct Filters {
    /// Start here: an offset such as 30s, a time of day such as 03:00, or a date and time
    #[arg(long, value_name = "TIME")]
    from: Option<TimeSpec>,
    /// End here
    #[arg(long, value_name = "TIME")]
    to: Option<TimeSpec>,
    /// Only this host, of several in the files
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// Only this session and its parallel workers, by the database's pid, the host's, or Oracle's SID.SERIAL
    #[arg(long = "session", value_name = "ID", value_delimiter = ',', value_parser = session)]
    sessions: Vec<SessionSpec>,
    /// Only this database user
    #[arg(long = "user", value_name = "NAME")]
    users: Vec<String>,
    /// Only this database
    #[arg(long = "database", value_name = "NAME")]
    databases: Vec<String>,
    /// Only the time spent under this application name, which is Oracle's module
    #[arg(long = "application", visible_alias = "module", value_name = "NAME")]
    applications: Vec<String>,
    /// Only this Oracle service
    #[arg(long = "service", value_name = "NAME")]
    services: Vec<String>,
    /// Only the time spent under this Oracle action
    #[arg(long = "action", value_name = "NAME")]
    actions: Vec<String>,
    /// Only the time spent under this Oracle client identifier
    #[arg(long = "client-id", value_name = "NAME")]
    client_ids: Vec<String>,
    /// Only this statement, by its id, its sql_id or a piece of its text
    #[arg(long = "statement", value_name = "ID|TEXT", value_parser = NonEmptyStringValueParser::new())]
    statements: Vec<String>,
}

fn session(text: &str) -> Result<SessionSpec, &'static str> {
    text.parse()
        .map_err(|_| "give a pid, or Oracle's SID.SERIAL. For db2:4711, give --host db2 --session 4711")
}

impl From<Filters> for Filter {
    fn from(flags: Filters) -> Self {
        Self {
            from: flags.from,
            to: flags.to,
            hosts: flags.hosts,
            sessions: flags.sessions,
            users: flags.users,
            databases: flags.databases,
            applications: flags.applications,
            services: flags.services,
            actions: flags.actions,
            client_ids: flags.client_ids,
            statements: flags.statements,
        }
    }
}
