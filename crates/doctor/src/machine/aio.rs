//! The host's limit on asynchronous I/O, which all its servers share.

use waitscope_analysis::{
    checks::{Check, Status},
    units::count,
};
use waitscope_host::Host;

use crate::check::{Filling, Topic, fix};

const AIO: Topic = Topic {
    id: "aio",
    title: "AIO limit",
    why: "At the limit, Oracle fails with ORA-27090, and InnoDB gives up native AIO.",
};
/// What Oracle's installation guide asks for.
const ORACLES_LEAST: u64 = 1 << 20;
const NEARLY_FULL: f64 = 0.8;
/// An Oracle process asks for at least so many.
const SMALLEST_REQUEST: u64 = 128;

pub fn check(host: &Host, has_oracle: bool) -> Check {
    let read = |name| host.line(&format!("proc/sys/fs/{name}"))?.parse::<u64>().ok();
    let Some((taken, limit)) = read("aio-nr").zip(read("aio-max-nr")) else {
        return AIO.found(Status::Unchecked, "Cannot read fs.aio-nr and fs.aio-max-nr.");
    };
    let found = format!("{} of {} requests are reserved.", count(taken as f64), count(limit as f64));
    let check = AIO.found(Status::Ok, found).value("reserved", taken).value("limit", limit);
    let (status, verdict) = if limit.saturating_sub(taken) < SMALLEST_REQUEST {
        (Status::Problem, "The next process that wants some gets none.")
    } else if taken as f64 >= limit as f64 * NEARLY_FULL {
        (Status::Warning, "Few are left for more processes.")
    } else if has_oracle && limit < ORACLES_LEAST {
        (Status::Warning, "Oracle asks for a limit of at least 1,048,576.")
    } else {
        return check;
    };
    let command = format!("sysctl -w fs.aio-max-nr={}", taken.saturating_mul(2).max(ORACLES_LEAST));
    check.also(status, verdict).fixed_by([fix("Raise it, and keep that in /etc/sysctl.d:", [&command])])
}
