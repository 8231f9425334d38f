//! The processor, the clock source and the mitigations in force.

use std::{collections::BTreeMap, fs};

use waitscope_model::Platform;

use crate::Host;

/// A word of the command line is kept if its name is one of these, or starts with one and a dot.
const SPEED_OPTIONS: &str = "clocksource cpuidle gather_data_sampling hugepages hugepagesz ibrs idle \
    indirect_target_selection intel_idle intel_pstate iommu isolcpus kpti l1tf mds mitigations mmio_stale_data \
    noibpb noibrs nohz_full nokaslr nopcid nopti nosmt nospec_store_bypass_disable nospectre_v1 nospectre_v2 notsc \
    numa_balancing preempt processor pti reg_file_data_sampling retbleed spec_rstack_overflow \
    spec_store_bypass_disable spectre_bhi spectre_v2 spectre_v2_user srbds transparent_hugepage tsc tsx \
    tsx_async_abort vdso";

impl Host {
    pub fn platform(&self) -> Platform {
        Platform {
            cpu_model: self.cpu_fact("model name"),
            clock_source: self.line("sys/devices/system/clocksource/clocksource0/current_clocksource"),
            mitigations: self.mitigations(),
            boot_options: speed_options(&self.line("proc/cmdline").unwrap_or_default()),
        }
    }

    /// What /proc/cpuinfo says of the first CPU under `name`.
    pub fn cpu_fact(&self, name: &str) -> Option<String> {
        let facts = self.line("proc/cpuinfo")?;
        let mut pairs = facts.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
    }

    fn mitigations(&self) -> BTreeMap<String, String> {
        let files = fs::read_dir(self.path("sys/devices/system/cpu/vulnerabilities")).into_iter().flatten();
        let read = |file: fs::DirEntry| {
            Some((
                file.file_name().into_string().ok()?,
                fs::read_to_string(file.path()).ok()?.trim().to_owned(),
            ))
        };
        files.flatten().filter_map(read).collect()
    }
}

fn speed_options(command_line: &str) -> Vec<String> {
    let bears_on_speed = |word: &&str| {
        let name = word.split(['=', '.']).next().unwrap_or(word);
        SPEED_OPTIONS.split_whitespace().any(|option| option == name)
    };
    // What follows two dashes is for the first program.
    command_line
        .split_whitespace()
        .take_while(|&word| word != "--")
        .filter(bears_on_speed)
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_bear_on_speed_are_kept() {
        let line =
            "root=/dev/sda1 nopti rd.iscsi.password=secret intel_idle.max_cstate=1 tscx=1 -- mitigations=off";
        assert_eq!(speed_options(line), ["nopti", "intel_idle.max_cstate=1"]);
    }
}
