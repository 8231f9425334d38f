//! Files at paths that a less privileged user chooses.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::Path,
};

/// Opening a device or a pipe can have effects, so this looks first. Nor does it wait for the holder of a lease.
pub fn open_ordinary(path: &Path) -> io::Result<File> {
    let open = |path: &Path, flags| File::options().read(true).custom_flags(flags).open(path);
    let handle = open(path, libc::O_PATH)?;
    if !handle.metadata()?.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidData, "it is not an ordinary file"));
    }
    open(format!("/proc/self/fd/{}", handle.as_raw_fd()).as_ref(), libc::O_NONBLOCK)
}

/// Its first `limit` bytes. The kernel's own files, from which a read can take what it gives, claim to have none.
pub fn read_start(file: File, limit: u64) -> io::Result<Vec<u8>> {
    let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
    file.take(limit.min(size)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_read_of_a_device_or_of_the_kernels_files() {
        let start = |path: &str| open_ordinary(path.as_ref()).and_then(|file| read_start(file, 4));
        assert_eq!(start("/proc/self/exe").unwrap(), b"\x7fELF");
        assert_eq!(start("/proc/self/status").unwrap(), b"");
        assert_eq!(start("/dev/zero").unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
