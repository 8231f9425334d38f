//! `report` on a day's capture, which is one real minute over and over.

use std::{
    fs::{self, File},
    io::BufWriter,
    path::Path,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use waitscope_format::{Reader, Resolution, Writer};
use waitscope_model::{Interval, Record, SECOND};

use crate::{
    Bench,
    load::{Load, SELECT_ONLY, TPC_B},
    meter::{Tracer, peak_megabytes, waitscope},
};

const MINUTE: u64 = 60 * SECOND;

fn later(mut record: Record, by: u64) -> Option<Record> {
    let interval = match &mut record {
        Record::Total(it) => &mut it.interval,
        Record::Counter(it) => &mut it.interval,
        Record::Histogram(it) => &mut it.interval,
        Record::Span(it) => &mut it.interval,
        Record::Loss(it) => &mut it.interval,
        Record::Blocking(it) => {
            it.at += by;
            return Some(record);
        }
        _ => return (by == 0).then_some(record),
    };
    *interval = Interval::new(interval.start + by, interval.end + by);
    Some(record)
}

/// Flushes once a second, as the recorder does.
fn repeat(minute: &Path, day: &Path) -> Result<()> {
    let records: Vec<_> = Reader::new(File::open(minute)?, Resolution::Finest).collect::<Result<_, _>>()?;
    let (mut writer, mut flushed) = (Writer::new(BufWriter::new(File::create(day)?))?, 0);
    for by in (0..24 * 60).map(|minutes| minutes * MINUTE) {
        for record in records.iter().filter_map(|record| later(record.clone(), by)) {
            if let Record::Total(total) = &record
                && total.interval.start > flushed
            {
                flushed = total.interval.start;
                writer.flush()?;
            }
            writer.write(record)?;
        }
    }
    Ok(writer.finish()?.get_ref().sync_all()?)
}

/// Seconds, and peak megabytes.
fn time(day: &Path, flags: &[&str]) -> Result<(f64, f64)> {
    let began = Instant::now();
    let mut child =
        waitscope().arg("report").arg(day).args(flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut megabytes = 0.0;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "the report failed");
            return Ok((began.elapsed().as_secs_f64(), megabytes));
        }
        megabytes = peak_megabytes(child.id()).unwrap_or(megabytes);
        sleep(Duration::from_millis(5));
    }
}

pub fn report(bench: &mut Bench) -> Result<()> {
    for (name, flags) in [SELECT_ONLY, TPC_B] {
        let load = Load::start(&bench.cluster, bench.clients(), flags)?;
        let mut recorder = Tracer::record(&bench.cluster, &["--duration=60"])?;
        sleep(Duration::from_secs(61));
        recorder.stop()?;
        drop(load);
        let day = recorder.output().with_extension("day");
        repeat(&recorder.output(), &day)?;
        println!("A day of {name}: {:.0} MB, in the page cache", fs::metadata(&day)?.len() as f64 / 1e6);
        let (seconds, megabytes) = time(&day, &[])?;
        bench.judge(format_args!("the whole"), seconds, 5.0, " s");
        bench.judge(format_args!("its memory"), megabytes, 500.0, " MB");
        bench.judge(
            format_args!("ten minutes of it"),
            time(&day, &["--from=12h", "--to=12h10m"])?.0,
            0.5,
            " s",
        );
    }
    Ok(())
}
