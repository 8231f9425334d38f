//! Oracle Database 11.2 and later, from V$ views that need no Diagnostics Pack licence.
//!
//! None of this has been run against a real Oracle Database.

mod counters;
mod sessions;

use std::time::Duration;

use waitscope_analysis::snap::Attribute;
use waitscope_engines::oracle;
use waitscope_sql::ErrorKind;
use waitscope_sqltext::Dialect;

use crate::{
    Error, Part, Request,
    engine::{Answer, Engine, Reader, Server},
    link::{Link, quoted},
    presence::Presence,
};

const UNPROVEN: &str = "snap has not yet been run against a real Oracle Database. Compare its figures with the views \
                        before you rely on them.";
const INSTANCE: &str =
    "version, host_name, instance_name, to_char(startup_time, 'YYYYMMDDHH24MISS') FROM v$instance";

struct Oracle {
    started: u64,
    user: String,
    /// The column of `V$PROCESS` with a session's task, if we may read it.
    task_column: Option<&'static str>,
    follows_workers: bool,
    has_fine_histograms: bool,
    /// `V$SESSION_EVENT` counts a wait's time only when it ends.
    adds_running_waits: bool,
}

/// Grants go on the names with an underscore.
fn grant(views: &[&str], user: &str) -> String {
    let each =
        views.iter().map(|view| format!("GRANT SELECT ON SYS.{} TO {user}; ", view.replacen("V$", "V_$", 1)));
    format!("{}or GRANT SELECT_CATALOG_ROLE TO {user};", each.collect::<String>())
}

fn may_read(link: &mut Link, view: &str) -> Answer<bool> {
    match link.select(&format!("1 FROM {view} WHERE 1 = 0")) {
        Err(error) if error.kind == ErrorKind::Denied => Ok(false),
        answer => answer.map(|_| true),
    }
}

pub fn open(link: &mut Link, request: &Request) -> Result<(Server, Box<dyn Engine>), Error> {
    let mut about = link
        .select_one("sys_context('USERENV', 'SESSION_USER'), sys_context('USERENV', 'DB_NAME') FROM dual")?;
    let (user, database) = (about.text(), about.text());
    let mut lacking = Vec::new();
    for view in ["V$INSTANCE", "V$SESSION"] {
        lacking.extend((!may_read(link, view)?).then_some(view));
    }
    if !lacking.is_empty() {
        return Err(Error::Refused(format!(
            "{user} may not read {}. Run: {}",
            lacking.join(" or "),
            grant(&lacking, &user)
        )));
    }
    let mut about = link.select_one(INSTANCE)?;
    let (version, host, instance, started) =
        (about.text(), about.text(), about.text(), about.number().unwrap_or(0));
    let release: Vec<u32> = version.split('.').filter_map(|number| number.parse().ok()).collect();

    let mut warnings = vec![UNPROVEN.to_owned()];
    let mut has = |is_wanted: bool, view: &str, otherwise: &str| -> Answer<bool> {
        let is_denied = is_wanted && !may_read(link, view)?;
        warnings.extend(
            is_denied
                .then(|| format!("{otherwise}, for want of a privilege. Run: {}", grant(&[view], &user))),
        );
        Ok(is_wanted && !is_denied)
    };
    let wants_pids = request.parts.contains(&Part::Os)
        || request.groups_by(Attribute::Pid)
        || request.filters.contains_key(&Attribute::Pid);
    let has_tasks = has(wants_pids, "V$PROCESS", "Sessions' processes are not known")?;
    let follows_workers =
        has(request.named_sessions().count() > 0, "V$PX_SESSION", "Parallel workers are left out")?;
    has(request.parts.contains(&Part::Samples), "V$SQLSTATS", "Statements have no text")?;
    let wants_waits = request.chooses_sessions() && request.parts.contains(&Part::Waits);
    let engine = Oracle {
        started,
        task_column: has_tasks.then_some(if release[..] >= [12][..] {
            "coalesce(p.stid, p.spid)"
        } else {
            "p.spid"
        }),
        follows_workers,
        has_fine_histograms: release[..] >= [12, 1, 0, 2][..] && may_read(link, counters::FINE_HISTOGRAMS)?,
        adds_running_waits: wants_waits && !counters::has_running_waits(link)?,
        user,
    };
    let server = Server {
        engine: oracle::ENGINE,
        version,
        dialect: Dialect::Oracle,
        identity: format!("{host} {instance} {database}"),
        host: Some(host),
        instance,
        started,
        lag: Duration::ZERO, programs: &["ora"],
        lacks: &[Attribute::Database],
        no_session_counters: None,
        grant_for_sessions: None,
        db_time: "DB time",
        cpu_time: Some("DB CPU"),
        wait: |name, class| oracle::wait(name, Some(class)),
        warnings,
        notes: vec![
            "Oracle's time model lags by up to 5 s, and its rows overlap. The instance's figures include snap's own queries."
                .to_owned(),
        ],
    };
    Ok((server, Box::new(engine)))
}

impl Engine for Oracle {
    fn sessions(&mut self, link: &mut Link, all: bool) -> Answer<Vec<Presence>> {
        self.session_list(link, all)
    }

    fn read(&mut self, reader: &mut Reader) -> Answer<()> {
        self.counters(reader)
    }

    /// The view has the first thousand bytes of each.
    fn texts(&mut self, link: &mut Link, ids: &[String]) -> Answer<Vec<(String, String)>> {
        let rows =
            link.select(&format!("sql_id, sql_text FROM v$sqlstats WHERE sql_id IN ({})", quoted(ids)))?;
        Ok(rows.into_iter().map(|mut cells| (cells.text(), cells.text())).collect())
    }
}
