//! Sizes and hooks. The defaults suit a server; the rest is for proving the fallbacks and the tests.

/// A probe that can be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Switch,
    Waking,
    Send,
    Sample,
    Fork,
    Block,
    /// Not a hook, but all reports of calls. Without them, what is left is the least that exact sums cost.
    Calls,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The most processes that can be followed at once.
    pub tasks: u32,
    /// Each CPU's ring buffer, rounded up to a power of two. By default it depends on the CPUs.
    pub ring_bytes: Option<u32>,
    /// Different waits that a task sums between two reports. By default, as many as fit.
    pub wait_slots: Option<u32>,
    /// Find sends among all system calls, as on kernels before 6.3.
    pub sends_by_syscall: bool,
    pub without: Vec<Hook>,
    pub stacks: Option<StackSampling>,
}

#[derive(Clone, Copy, Debug)]
pub struct StackSampling {
    pub hertz: u32,
    pub sleeps: bool,
    /// The scheduler is not followed, so the times in reports mean nothing.
    pub only: bool,
}

impl Options {
    pub(super) fn uses(&self, hook: Hook) -> bool {
        !self.without.contains(&hook) && (hook == Hook::Fork || !self.has_only_stacks())
    }

    pub(super) fn has_only_stacks(&self) -> bool {
        self.stacks.is_some_and(|it| it.only)
    }

    pub(super) fn ring_bytes(&self, cpus: usize) -> u32 {
        const ALL_RINGS: u32 = 32 << 20;
        let share = (ALL_RINGS / cpus.max(1) as u32).clamp(512 << 10, 2 << 20);
        // Half a second of stacks of 16 KB.
        let share = share.max(self.stacks.map_or(0, |it| it.hertz * (8 << 10)));
        self.ring_bytes.unwrap_or(share)
    }
}
