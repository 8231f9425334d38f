//! A recording frees and takes again the same few megabytes every second. If they went back to the kernel
//! each time, page faults would be a quarter of its cost.

pub fn keep_what_is_freed() {
    #[cfg(target_env = "gnu")]
    for setting in [libc::M_TRIM_THRESHOLD, libc::M_MMAP_THRESHOLD] {
        // SAFETY: the call takes no pointers, and glibc locks its own state.
        unsafe { libc::mallopt(setting, 16 << 20) };
    }
}
