//! What the kernel's basic services cost.

use serde::Serialize;

use super::{Case, LabFile, Run};
use crate::estimate::Estimate;
use crate::units::{count, seconds, share, three_digits};

/// A run's figures, as `getrusage` counts them.
pub const SWITCHES: &str = "context_switches";
pub const SECTORS_READ: &str = "sectors_read";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    ClockByVdso,
    ClockBySystemCall,
    NullSystemCall,
    ContextSwitch,
    CachedRead,
}

impl Service {
    pub const ALL: [Self; 5] = [
        Self::ClockByVdso,
        Self::ClockBySystemCall,
        Self::NullSystemCall,
        Self::ContextSwitch,
        Self::CachedRead,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClockByVdso => "clock read by vDSO",
            Self::ClockBySystemCall => "clock read by system call",
            Self::NullSystemCall => "null system call",
            Self::ContextSwitch => "context switch",
            Self::CachedRead => "cached read of 8 KiB",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct KernelReport {
    pub services: Vec<ServiceCost>,
    pub remarks: Vec<String>,
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ServiceCost {
    pub service: Service,
    pub name: &'static str,
    pub runs: usize,
    pub operations: u64,
    /// For each operation. Unlike elapsed time, it leaves out what other processes took.
    pub cpu_s: Estimate,
    pub elapsed_s: Estimate,
    pub context_switches: u64,
    pub sectors_read: u64,
}

impl ServiceCost {
    fn of(service: Service, Case { runs, .. }: &Case) -> Option<Self> {
        let each = |time: fn(&Run) -> Option<f64>| {
            let times = runs.iter().map(|run| Some(time(run)? / run.operations as f64));
            Estimate::mean_of(&times.collect::<Option<Vec<_>>>()?)
        };
        let total = |figure| runs.iter().filter_map(|run| run.figures.get(figure)).sum::<f64>() as u64;
        Some(Self {
            service,
            name: service.name(),
            runs: runs.len(),
            operations: runs.iter().map(|run| run.operations).sum(),
            cpu_s: each(|run| run.cpu_s)?,
            elapsed_s: each(|run| Some(run.elapsed_s))?,
            context_switches: total(SWITCHES),
            sectors_read: total(SECTORS_READ),
        })
    }
}

impl KernelReport {
    pub fn of(file: &LabFile) -> Self {
        let cost = |service: &Service| {
            ServiceCost::of(*service, file.cases.iter().find(|case| case.name == service.name())?)
        };
        let mut report = Self {
            services: Service::ALL.iter().filter_map(cost).collect(),
            remarks: Vec::new(),
            doubts: Vec::new(),
        };
        report.remarks.extend([report.on_the_clock(), report.on_entering()].into_iter().flatten());
        let doubts = [report.doubt_on_switches(), report.doubt_on_reads(), report.doubt_on_quiet()];
        report.doubts.extend(doubts.into_iter().flatten());
        report
    }

    fn cost(&self, service: Service) -> Option<&ServiceCost> {
        self.services.iter().find(|cost| cost.service == service)
    }

    fn cpu_s(&self, service: Service) -> Option<f64> {
        Some(self.cost(service)?.cpu_s.value)
    }

    fn on_the_clock(&self) -> Option<String> {
        let (vdso, call) = (self.cpu_s(Service::ClockByVdso)?, self.cpu_s(Service::ClockBySystemCall)?);
        let timing = format!("Timing a wait takes two clock reads: {}", seconds(2.0 * vdso));
        Some(if vdso < 0.8 * call {
            format!("{timing}. By system call it would take {} times as long.", three_digits(call / vdso))
        } else {
            format!(
                "{timing}. The vDSO saves little or nothing here, so it probably enters the kernel too. \
                 `waitscope doctor` checks that, and names a better clock source."
            )
        })
    }

    fn on_entering(&self) -> Option<String> {
        let (entry, read) = (self.cpu_s(Service::NullSystemCall)?, self.cpu_s(Service::CachedRead)?);
        let switch = self.cpu_s(Service::ContextSwitch)?;
        Some(format!(
            "Entering and leaving the kernel, which most mitigations make dearer, is {} of a cached read. A \
             session that sleeps and is woken pays for two switches: {}.",
            share(entry / read),
            seconds(2.0 * switch)
        ))
    }

    fn doubt_on_switches(&self) -> Option<String> {
        let ServiceCost { operations, context_switches, .. } = self.cost(Service::ContextSwitch)?;
        let (meant, counted) = (*operations as f64, *context_switches as f64);
        ((counted / meant - 1.0).abs() > 0.05).then(|| {
            format!(
                "The kernel counted {} context switches, not {}, so the time for each is not to be trusted.",
                count(counted),
                count(meant)
            )
        })
    }

    fn doubt_on_reads(&self) -> Option<String> {
        (self.cost(Service::CachedRead)?.sectors_read > 0)
            .then(|| "Some of the cached reads went to a device. Memory may be short.".to_owned())
    }

    fn doubt_on_quiet(&self) -> Option<String> {
        let total = |time: fn(&ServiceCost) -> f64| {
            self.services.iter().map(|cost| time(cost) * cost.operations as f64).sum::<f64>()
        };
        let taken = 1.0 - total(|cost| cost.cpu_s.value) / total(|cost| cost.elapsed_s.value);
        (taken > 0.1).then(|| {
            format!(
                "Other work took {} of the CPU meanwhile. CPU time leaves that out, but not its effect on the \
                 processor's caches.",
                share(taken)
            )
        })
    }
}
