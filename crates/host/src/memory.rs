//! Another process's memory.

use std::{fs::File, os::unix::fs::FileExt};

/// A process's memory, open for reading only. Reading does not stop the process.
#[derive(Debug)]
pub struct Memory(pub(crate) File);

impl Memory {
    pub fn bytes(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    pub fn u16(&self, address: u64) -> Option<u16> {
        Some(u16::from_ne_bytes(self.bytes(address, 2)?.try_into().ok()?))
    }

    pub fn u32(&self, address: u64) -> Option<u32> {
        Some(u32::from_ne_bytes(self.bytes(address, 4)?.try_into().ok()?))
    }

    pub fn u64(&self, address: u64) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(address, 8)?.try_into().ok()?))
    }

    /// The pointer at `address`, unless it is null.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        self.u64(address).filter(|&pointer| pointer != 0)
    }

    /// As many of `count` words as can be read.
    pub fn words(&self, address: u64, count: usize) -> Vec<u64> {
        let mut bytes = vec![0; 8 * count];
        let read = self.0.read_at(&mut bytes, address).unwrap_or(0);
        bytes[..read].as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
    }

    /// What a thread's local variables are counted from, on x86-64 with glibc. Only a debugger, which would
    /// stop the thread, may ask for the register. But the kernel knows a list within the block that it
    /// points to, and that block starts with two pointers to itself.
    pub fn thread_pointer(&self, thread: u32) -> Option<u64> {
        const SEARCHED_WORDS: usize = 256;
        let (mut list, mut size) = (0u64, 0usize);
        // SAFETY: the call writes one pointer and one size, to places that outlive it.
        let status =
            unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &raw mut list, &raw mut size) };
        let points_to_itself = |at: &u64| matches!(self.words(*at, 3)[..], [a, _, b] if a == *at && b == *at);
        // glibc has had the list at this offset for many years.
        let likeliest = [0x2e0].into_iter().chain((1..SEARCHED_WORDS as u64).map(|words| 8 * words));
        likeliest.map_while(|offset| list.checked_sub(offset).filter(|_| status == 0)).find(points_to_itself)
    }

    /// The bytes up to a NUL, but fewer than `capacity`.
    pub fn text(&self, address: u64, capacity: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; capacity.saturating_sub(1)];
        let read = self.0.read_at(&mut bytes, address).ok()?;
        bytes.truncate(bytes[..read].iter().position(|&byte| byte == 0).unwrap_or(read));
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use crate::Host;

    #[test]
    fn memory_is_read_up_to_a_nul_or_the_capacity() {
        let text = b"select 1\0rest";
        let memory = Host::local().process(std::process::id()).memory().unwrap();
        assert_eq!(memory.text(text.as_ptr() as u64, 13).unwrap(), b"select 1");
        assert_eq!(memory.text(text.as_ptr() as u64, 4).unwrap(), b"sel");
        assert_eq!(memory.u64(0), None);
    }

    #[test]
    #[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
    fn a_thread_pointer_is_found_without_stopping_the_thread() {
        let memory = Host::local().process(std::process::id()).memory().unwrap();
        let found = memory.thread_pointer(nix::unistd::gettid().as_raw() as u32);
        // SAFETY: the call has no preconditions.
        assert_eq!(found, Some(unsafe { libc::pthread_self() }));
    }
}
