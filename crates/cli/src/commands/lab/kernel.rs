//! `waitscope lab kernel`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use waitscope_analysis::{
    lab::{
        Case,
        kernel::{KernelReport, Service},
    },
    units::seconds,
};
use waitscope_lab::kernel::Bench;

use super::frame::{Common, Lab};
use crate::{exit::Outcome, values};

/// Time a clock read, a system call, a context switch and a cached read, beside the mitigations in force
///
/// Needs neither root nor a database. Run it before and after a change of kernel, boot options or clock source, and
/// compare the two files with `waitscope diff`.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope lab kernel -o before.json
  waitscope lab kernel --cpu 1 --duration 1s --repeats 10")]
pub struct Arguments {
    /// How long each run lasts
    #[arg(long, value_name = "TIME", default_value = "200ms", value_parser = values::duration)]
    duration: Duration,
    /// The CPU to run on [default: the last that is allowed]
    #[arg(long, value_name = "N")]
    cpu: Option<usize>,
    #[command(flatten)]
    common: Common,
}

pub fn run(Arguments { duration, cpu, common }: Arguments) -> Result<Outcome> {
    let mut lab = Lab::begin("kernel", &common)?;
    let (audience, mut bench) = (lab.audience(), Bench::open(cpu)?);
    lab.file.settings.insert("each run".to_owned(), seconds(duration.as_secs_f64()));
    lab.file.settings.insert("on CPU".to_owned(), bench.cpu.to_string());
    let case = |service: Service| Case { name: service.name().to_owned(), ..Case::default() };
    let runs = lab.schedule.run(Service::ALL.map(case).into(), &*audience, |position, _| {
        bench.measure(Service::ALL[position], duration, &*audience)
    });
    drop(bench);
    let (cases, ending) = runs.finish();
    lab.end(cases, ending, KernelReport::of, waitscope_render::lab::kernel::text, |_| false)
}
