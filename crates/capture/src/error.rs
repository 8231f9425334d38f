//! Why the probes cannot run, and what to do about it.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "recording needs root, to load probes into the kernel and read the server's memory. \
         Run it with sudo; in a container it needs CAP_SYS_ADMIN and CAP_SYS_PTRACE"
    )]
    NotPermitted,
    #[error(
        "this kernel publishes no BTF type information ({0} is missing), which the probes need. \
         Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, as those of Debian 11, Ubuntu 22.04, \
         RHEL 8.2 and later are; in a container, mount /sys"
    )]
    NoBtf(String),
    #[error(
        "waitscope is in a {0} namespace of its own, so it cannot match the kernel's events to the \
         server's processes. Run it on the host: it traces servers in containers from there"
    )]
    Namespace(&'static str),
    #[error(
        "this kernel lacks {0}, which the probes need. Use a distribution's kernel of Linux 5.4 or later, \
         or one with that feature backported, as RHEL's are from 8.2 on"
    )]
    Lacks(String),
    #[error("this kernel lacks BPF ring buffers, which guard needs. Use Linux 5.8 or later, or RHEL 8.4's")]
    NoRingBuffers,
    #[error(
        "the kernel refused to {step}: {cause}. Check that neither kernel lockdown, SELinux nor seccomp \
         forbids BPF. If none does, the fault is waitscope's: report the kernel's whole answer, which \
         WAITSCOPE_DEBUG=1 prints"
    )]
    Refused { step: &'static str, cause: String },
}

pub(crate) trait Step<T> {
    fn step(self, step: &'static str) -> Result<T, Error>;
}

impl<T, E: Display> Step<T> for Result<T, E> {
    fn step(self, step: &'static str) -> Result<T, Error> {
        self.map_err(|cause| Error::Refused { step, cause: format!("{cause:#}") })
    }
}
