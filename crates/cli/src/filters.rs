//! The filter flags that all views share.

use clap::Args;
use waitscope_analysis::{Filter, TimeSpec};

#[derive(Args, Default)]
#[command(next_help_heading = "Filters (all but the times may be repeated)")]
pub struct Filters {
    /// Start here: an offset such as 30s, a time of day such as 03:00, or a date and time
    #[arg(long, value_name = "TIME")]
    from: Option<TimeSpec>,
    /// End here
    #[arg(long, value_name = "TIME")]
    to: Option<TimeSpec>,
    /// Only this session and its parallel workers, by the database's pid or the host's
    #[arg(long = "session", value_name = "PID", value_delimiter = ',')]
    sessions: Vec<u32>,
    /// Only this database user
    #[arg(long = "user", value_name = "NAME")]
    users: Vec<String>,
    /// Only this database
    #[arg(long = "database", value_name = "NAME")]
    databases: Vec<String>,
    /// Only the time spent under this application name
    #[arg(long = "application", value_name = "NAME")]
    applications: Vec<String>,
    /// Only this statement, by its id or a piece of its text
    #[arg(long = "statement", value_name = "ID|TEXT")]
    statements: Vec<String>,
}

impl From<Filters> for Filter {
    fn from(Filters { from, to, sessions, users, databases, applications, statements }: Filters) -> Self {
        Self { from, to, sessions, users, databases, applications, statements }
    }
}
