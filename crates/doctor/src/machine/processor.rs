//! What the processor offers: counters, and instructions for AES.

use std::io::ErrorKind;

use waitscope_analysis::checks::{Check, Status};
use waitscope_host::Host;

use crate::check::{Filling, Topic, fix, reason};

const PMU: Topic = Topic {
    id: "pmu",
    title: "PMU",
    why: "Without it, cpu samples by a timer, blind to code that has interrupts off.",
};
const AES: Topic = Topic {
    id: "aes",
    title: "AES instructions",
    why: "Without them, encrypted tablespaces and TLS take several times the CPU.",
};

pub fn pmu(host: &Host) -> Check {
    match waitscope_capture::try_cycle_counter(host) {
        Ok(()) => PMU.found(Status::Ok, "A counter of CPU cycles opens."),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            PMU.needs_root("open a counter of CPU cycles")
        }
        Err(error) => {
            let detail = Some(error).filter(|it| it.kind() != ErrorKind::NotFound);
            let detail = detail.map_or(String::new(), |error| format!(" ({})", reason(&error)));
            PMU.found(Status::Note, format!("The kernel offers no counter of CPU cycles{detail}."))
                .fixed_by([fix("In a virtual machine, have the hypervisor pass the counters through.", [])])
        }
    }
}

pub fn aes(host: &Host) -> Check {
    let Some(flags) = host.cpu_fact("flags").or_else(|| host.cpu_fact("Features")) else {
        return AES.found(Status::Unchecked, "/proc/cpuinfo lists no features.");
    };
    if flags.split_whitespace().any(|flag| flag == "aes") {
        return AES.found(Status::Ok, "The processor has them.");
    }
    let remedy = "Turn on AES-NI in the firmware, or give the virtual machine the host's CPU model.";
    AES.found(Status::Warning, "The processor offers none.").fixed_by([fix(remedy, [])])
}
