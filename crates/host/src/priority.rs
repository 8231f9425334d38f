//! Among hundreds of busy sessions, a fair share of the CPU is too little to keep up with them.
//! A recording's cost limit bounds what a higher priority can take from them.

const NICENESS: i32 = -15;

/// Raises the calling thread's priority until it is dropped.
pub struct Priority {
    before: i32,
}

fn set(niceness: i32) {
    // SAFETY: the call takes no pointers. On Linux it affects this thread alone.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
}

impl Priority {
    pub fn raise() -> Self {
        // SAFETY: the call takes no pointers, and cannot fail for the calling thread.
        let before = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
        set(before.min(NICENESS));
        Self { before }
    }
}

impl Drop for Priority {
    fn drop(&mut self) {
        set(self.before);
    }
}
