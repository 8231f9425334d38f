//! Whether this host can be traced, by loading each command's own probes.

use waitscope_analysis::checks::{Check, Status};
use waitscope_capture::{Error, Feature, check_host, has_fallen_back, try_feature};
use waitscope_host::Host;

use crate::check::{Filling, Topic, fix, sentence};

const KERNEL_TYPES: Topic = Topic {
    id: "btf",
    title: "Kernel types (BTF)",
    why: "Every probe needs them. Without them only files, snap and net work.",
};
const TRACING: Topic = Topic {
    id: "tracing",
    title: "BPF programs",
    why: "record, top, heatmap, cpu, trace, functions and disk load them.",
};
const FORM: Topic = Topic {
    id: "probe-form",
    title: "Form of the probes",
    why: "The fallback for kernels before 5.15 gives the same data at a higher cost.",
};

/// A command fails without one of these. Each has the words for its success.
const NEEDED: [(Feature, Topic, &str); 6] = [
    (
        Feature::Scheduler,
        Topic {
            id: "scheduler-probes",
            title: "Scheduler probes",
            why: "record, top and heatmap need them for PostgreSQL.",
        },
        "They attach, with the block layer's hooks and the CPU clock.",
    ),
    (
        Feature::MarkedScheduler,
        Topic {
            id: "marked-probes",
            title: "Probes for marks",
            why: "The same commands need them for Oracle, MariaDB and other programs.",
        },
        "They attach.",
    ),
    (
        Feature::Uprobes,
        Topic {
            id: "uprobes",
            title: "Uprobes",
            why: "Oracle's and MariaDB's waits, functions and logical I/O need them.",
        },
        "One was set in waitscope's own code.",
    ),
    (
        Feature::SystemCalls,
        Topic {
            id: "system-call-probes",
            title: "System call probes",
            why: "trace and record --detail io need them.",
        },
        "They attach.",
    ),
    (
        Feature::Stacks,
        Topic { id: "stack-probes", title: "Stack probes", why: "cpu, and stacks in recordings, need them." },
        "They attach.",
    ),
    (
        Feature::Disks,
        Topic { id: "disk-probes", title: "Disk probes", why: "disk needs them." },
        "They attach.",
    ),
];

/// There is a way around each of these. Each has the version of Linux that brought it.
const HELPFUL: [(Feature, Topic, &str); 3] = [
    (
        Feature::SendHook,
        Topic {
            id: "send-hook",
            title: "Hook on sends",
            why: "Without it, record watches every system call on the host for calls' ends.",
        },
        "6.3",
    ),
    (
        Feature::IoUringHooks,
        Topic {
            id: "io-uring-hooks",
            title: "Hooks on io_uring",
            why: "Without them, trace shows io_uring_enter, and not its requests.",
        },
        "6.0",
    ),
    (
        Feature::ManyUprobesAtOnce,
        Topic {
            id: "many-uprobes",
            title: "Many uprobes at once",
            why: "Without it, functions sets and removes its probes slowly, one by one.",
        },
        "6.10",
    ),
];

pub fn checks(host: &Host) -> Vec<Check> {
    let types = host.path("sys/kernel/btf/vmlinux");
    if !types.exists() {
        let missing = failed(&KERNEL_TYPES, Status::Problem, Error::NoBtf(types.display().to_string()));
        return vec![
            missing,
            TRACING.found(Status::Unchecked, "No probe can be tried without the kernel's types."),
        ];
    }
    let mut checks = vec![KERNEL_TYPES.found(Status::Ok, "The kernel publishes them.")];
    match check_host(host).and_then(|()| try_feature(host, Feature::Programs)) {
        Ok(()) => {
            checks
                .push(TRACING.found(Status::Ok, "The kernel takes programs on raw tracepoints, with loops."));
            checks.extend(features(host));
        }
        Err(Error::NotPermitted) => checks.push(TRACING.needs_root(
            "try the probes of the scheduler, system calls, stacks and disks, uprobes, and the newer hooks",
        )),
        Err(error @ Error::Namespace(_)) => checks.push(failed(&TRACING, Status::Unchecked, error)),
        Err(error) => checks.push(failed(&TRACING, Status::Problem, error)),
    }
    checks
}

fn features(host: &Host) -> Vec<Check> {
    let needed = NEEDED.iter().map(|(feature, topic, success)| match try_feature(host, *feature) {
        Ok(()) => topic.found(Status::Ok, *success),
        Err(error) => failed(topic, Status::Problem, error),
    });
    let mut checks: Vec<_> = needed.collect();
    let newer = |version| fix(format!("Boot Linux {version} or later, with WAITSCOPE_FALLBACKS unset."), []);
    if checks.iter().any(|check| check.status == Status::Ok) {
        checks.push(match has_fallen_back() {
            false => FORM.found(Status::Ok, "Typed, with ring buffers."),
            true => FORM.found(Status::Note, "The fallback, with perf buffers.").fixed_by([newer("5.15")]),
        });
    }
    checks.extend(HELPFUL.iter().map(|(feature, topic, since)| match try_feature(host, *feature) {
        Ok(()) => topic.found(Status::Ok, "The kernel offers it."),
        Err(_) => topic.found(Status::Note, "Not available.").fixed_by([newer(since)]),
    }));
    checks
}

/// The probes' errors end with their remedy.
fn failed(topic: &Topic, status: Status, error: Error) -> Check {
    let message = error.to_string();
    let (cause, remedy) = message.rsplit_once(". ").unwrap_or((&message, ""));
    topic.found(status, sentence(cause)).fixed_by((!remedy.is_empty()).then(|| fix(sentence(remedy), [])))
}
