//! The way into the readers of a server's rows, for `fuzz/`.

use std::{io, path::Path};

use waitscope_analysis::snap::{Attribute, Snap};
use waitscope_host::Host;
use waitscope_sql::{Login, Product, fuzzing::scripted};

use super::{Mark, Snapper};
use crate::{
    Error, Part, Request,
    os::Tasks,
    presence::{Key, Task},
};

/// Takes [a script](scripted), whose first line names the engine, and perhaps `sessions` and `samples`.
fn begin(script: &str) -> Result<Snapper, Error> {
    let has = |word| script.lines().next().is_some_and(|first| first.contains(word));
    // A script never fails, so none of these is ever opened.
    let login = match (has("mariadb"), has("oracle")) {
        (true, _) => Login::to_own_mariadb(Path::new("/dev/null")),
        (_, true) => Login::parse("/ as sysdba"),
        _ => Login::to_own_postgres("host=/dev/null"),
    }?;
    let mut request = Request {
        parts: [Part::Statistics, Part::Histograms, Part::Statements, Part::Tables].into(),
        groupings: vec![vec![Attribute::Wait, Attribute::Statement], vec![Attribute::Blocker]],
        with_instance: true,
        ..Request::default()
    };
    request.filters.extend(has("sessions").then(|| (Attribute::Session, vec!["*".to_owned()])));
    request.parts.extend(has("samples").then_some(Part::Samples));
    // The waits of Oracle's sessions are watched for 50 ms first.
    request.parts.extend((login.product() != Product::Oracle || !has("sessions")).then_some(Part::Waits));
    Snapper::over(scripted(script), login, request)?.begun()
}

/// The first of two intervals, which also go into a capture, and then into the state of `snap begin`.
pub fn interval(script: &str) -> Result<Snap, Error> {
    let mut snapper = begin(script)?;
    snapper.capture_to(Box::new(io::sink()))?;
    let first = snapper.end_interval()?;
    snapper.end_interval()?;
    snapper.capture.take().map(|capture| capture.finish()).transpose()?;
    assert!(Mark::from_bytes(&snapper.into_mark().0.to_bytes()).is_some());
    Ok(first)
}

/// Whether `host` has counters of this task, as one of the scripted server's.
pub fn has_task(script: &str, host: &Host, tid: u32) -> bool {
    let row =
        |snapper: Snapper| Tasks::of(host, &snapper.server, 0)?.row(Key::default(), Task { tid, age: None });
    begin(script).ok().and_then(row).is_some()
}
