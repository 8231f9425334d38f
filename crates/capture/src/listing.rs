//! Reading all entries of a hash map.

use std::{
    collections::BTreeSet,
    io,
    os::fd::{AsFd, AsRawFd},
    ptr,
};

use libbpf_rs::{MapCore, MapFlags, MapHandle, libbpf_sys};

/// Far more than any bucket holds.
const BATCH: u32 = 64;

pub(crate) fn key_by_key(map: &MapHandle, mut receive: impl FnMut(&[u8], &[u8])) {
    // The listing starts again when the latest key is removed.
    for key in map.keys().collect::<BTreeSet<_>>() {
        if let Ok(Some(value)) = map.lookup(&key, MapFlags::ANY) {
            receive(&key, &value);
        }
    }
}

/// The kernel gives whole buckets, so any batch can be short. libbpf-rs's iterator takes a short one for
/// the last, and so loses the rest.
pub(crate) fn in_batches(map: &MapHandle, mut receive: impl FnMut(&[u8], &[u8])) -> io::Result<()> {
    assert!(map.map_type() == libbpf_rs::MapType::Hash, "other maps have other positions and values");
    let (key_bytes, value_bytes) = (map.key_size() as usize, map.value_size() as usize);
    let [mut keys, mut values] = [key_bytes, value_bytes].map(|bytes| vec![0u8; BATCH as usize * bytes]);
    let mut bucket: Option<u32> = None;
    loop {
        let (mut count, mut next_bucket) = (BATCH, 0u32);
        // SAFETY: the buffers hold `count` entries, a hash map's position is 32 bits, and both the
        // first position and the options may be null.
        let status = unsafe {
            libbpf_sys::bpf_map_lookup_batch(
                map.as_fd().as_raw_fd(),
                bucket.as_mut().map_or(ptr::null_mut(), ptr::from_mut).cast(),
                ptr::from_mut(&mut next_bucket).cast(),
                keys.as_mut_ptr().cast(),
                values.as_mut_ptr().cast(),
                &mut count,
                ptr::null(),
            )
        };
        let is_last = match -status {
            0 => false,
            libc::ENOENT => true,
            libc::EINTR => continue,
            code => return Err(io::Error::from_raw_os_error(code)),
        };
        let entries = keys.chunks_exact(key_bytes).zip(values.chunks_exact(value_bytes));
        entries.take(count as usize).for_each(|(key, value)| receive(key, value));
        if is_last {
            return Ok(());
        }
        bucket = Some(next_bucket);
    }
}
