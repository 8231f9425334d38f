//! The kernel's defences against the processor's flaws. Having them or not is a choice, and never a fault.

use waitscope_analysis::checks::{Check, Status};
use waitscope_host::Host;

use crate::check::{Filling, Topic, fix};

const MITIGATIONS: Topic = Topic {
    id: "mitigations",
    title: "Mitigations",
    why: "They add to every system call and context switch, and so to every read.",
};

pub fn check(host: &Host) -> Check {
    let platform = host.platform();
    if platform.mitigations.is_empty() {
        return MITIGATIONS.found(Status::Unchecked, "The kernel does not tell of them.");
    }
    let (mut in_force, mut open, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for (flaw, state) in &platform.mitigations {
        match state.trim_start_matches("KVM: ") {
            "Not affected" => {}
            "Mitigation: PTI" => in_force.push(format!("{flaw} (page table isolation)")),
            state if state.starts_with("Mitigation") => in_force.push(flaw.clone()),
            state if state.to_lowercase().contains("vulnerable") => open.push(flaw.clone()),
            _ => unknown.push(flaw.clone()),
        }
    }
    let mut check = MITIGATIONS.found(Status::Ok, "");
    let lists = [
        ("In force against", &in_force),
        ("Vulnerable to", &open),
        ("Unknown for", &unknown),
        ("Booted with", &platform.boot_options),
    ];
    for (words, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
        check = check.also(Status::Note, format!("{words} {}.", names.join(", ")));
    }
    if in_force.is_empty() && open.is_empty() && unknown.is_empty() {
        check = check.also(Status::Ok, "This processor needs none.");
    }
    let price = fix("Measure their price before you weigh it against the risk:", ["waitscope lab kernel"]);
    check
        .fixed_by((!in_force.is_empty()).then_some(price))
        .value("in_force", in_force.len() as u64)
        .value("vulnerable", open.len() as u64)
}
