//! What `top` costs on a terminal, beyond the recording that it shows.

use std::{fs, time::Instant};

use anyhow::Result;
use waitscope_recorder::Priority;

use crate::{
    Bench,
    load::{Load, SELECT_ONLY, TPC_B},
    meter::{Spent, Tracer, peak_megabytes},
    tmux::Terminal,
};

const SESSIONS: usize = 500;
const UNSATURATED: (&str, &[&str]) = ("pgbench -S at 2,000 a second", &["-S", "-R2000"]);
/// Its history is then being compressed, as it is from then on.
const WARM_UP: usize = 50;

pub fn beyond_recording(bench: &mut Bench) -> Result<()> {
    for (name, flags) in [UNSATURATED, SELECT_ONLY, TPC_B] {
        let (load, folder) = (Load::start(&bench.cluster, SESSIONS, flags)?, tempfile::tempdir()?);
        // The terminal must not wait behind the sessions, or it is what would be timed. `top` starts as usual.
        let _priority = Priority::raise();
        let script = format!(
            "nice -n 15 sh -c 'echo $$ >pid; exec waitscope top --max-cost=100 --pid={}'",
            bench.cluster.pid()
        );
        let (began, terminal) = (Instant::now(), Terminal::run(&script, folder.path(), (160, 50))?);
        terminal.shows(&["active sessions"])?;
        println!("{name} with {SESSIONS} sessions");
        bench.judge(format_args!("the first screen came after"), began.elapsed().as_secs_f64(), 2.0, " s");
        let (pid, recorder) = (
            fs::read_to_string(folder.path().join("pid"))?.trim().parse()?,
            Tracer::record(&bench.cluster, &[])?,
        );
        load.window(WARM_UP, &[])?;
        for (key, tab) in [("1", "Waits"), ("3", "Sessions"), ("6", "Heat map")] {
            terminal.press(key)?;
            // Both record the same seconds, so their difference is the screen's.
            let (own, window) = Spent::during(&[pid], || load.window(bench.seconds, &[recorder.pid()]))?;
            let [all, recording] = [own.cpu, window.spent.cpu].map(|cpu| window.percent(cpu, 1));
            println!("  on {tab}: top {all:.2}% of a CPU, record {recording:.2}%");
            bench.judge(format_args!("beyond the recording"), all - recording, 2.0, "% of a CPU");
        }
        println!("  {:.0} MB at the most", peak_megabytes(pid).unwrap_or(0.0));
    }
    Ok(())
}
