//! The fallback for ring buffers. libbpf-rs's own would wake the reader for every event.

use std::{
    ffi::{c_int, c_void},
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd},
    ptr::{self, NonNull},
};

use libbpf_rs::{Map, libbpf_sys};

use crate::kernel;

type Receiver = Box<dyn FnMut(&[u8])>;

/// One for each CPU that is online.
pub(crate) struct PerfBuffers {
    buffers: NonNull<libbpf_sys::perf_buffer>,
    receiver: NonNull<Receiver>,
}

/// A sample is a header, a length of 32 bits, and what `output` in output.h wrote.
fn event_of(sample: &[u8]) -> Option<&[u8]> {
    let (size, rest) = sample.get(size_of::<libbpf_sys::perf_event_header>() + 4..)?.split_first_chunk()?;
    rest.get(..u64::from_ne_bytes(*size) as usize)
}

/// The probes count what they could not write, so records of losses are passed over.
unsafe extern "C" fn take_record(
    receiver: *mut c_void,
    _cpu: c_int,
    header: *mut libbpf_sys::perf_event_header,
) -> libbpf_sys::bpf_perf_event_ret {
    // SAFETY: libbpf passes the receiver that `new` gave it, and a record of the size that its header states.
    unsafe {
        let record = std::slice::from_raw_parts(header.cast::<u8>(), (*header).size.into());
        if let Some(event) = event_of(record).filter(|_| (*header).type_ == libbpf_sys::PERF_RECORD_SAMPLE) {
            (*receiver.cast::<Receiver>())(event);
        }
    }
    libbpf_sys::LIBBPF_PERF_EVENT_CONT
}

impl PerfBuffers {
    /// `bytes` is a power of two, and at least a page.
    pub fn new(table: &Map, bytes: u32, receiver: Receiver) -> io::Result<Self> {
        let mut attributes = libbpf_sys::perf_event_attr {
            type_: libbpf_sys::PERF_TYPE_SOFTWARE,
            size: size_of::<libbpf_sys::perf_event_attr>() as u32,
            config: libbpf_sys::PERF_COUNT_SW_BPF_OUTPUT.into(),
            sample_type: libbpf_sys::PERF_SAMPLE_RAW.into(),
            ..Default::default()
        };
        attributes.__bindgen_anon_1.sample_period = 1;
        attributes.__bindgen_anon_2.wakeup_watermark = bytes / 4;
        attributes.set_watermark(1);
        let (receiver, pages) = (NonNull::from(Box::leak(Box::new(receiver))), bytes / kernel::page_bytes());
        // SAFETY: `attributes` outlives the call, and `receiver` the buffers.
        let buffers = unsafe {
            let table = table.as_fd().as_raw_fd();
            libbpf_sys::perf_buffer__new_raw(
                table,
                pages.into(),
                &mut attributes,
                Some(take_record),
                receiver.as_ptr().cast(),
                ptr::null(),
            )
        };
        Ok(Self { buffers: NonNull::new(buffers).ok_or_else(io::Error::last_os_error)?, receiver })
    }

    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        let buffers = self.buffers.as_ptr();
        // SAFETY: each position is below the count, and its descriptor is open for as long as `self` lives.
        unsafe {
            (0..libbpf_sys::perf_buffer__buffer_cnt(buffers))
                .map(|at| BorrowedFd::borrow_raw(libbpf_sys::perf_buffer__buffer_fd(buffers, at)))
                .collect()
        }
    }

    pub fn consume(&mut self) {
        // SAFETY: the buffers are alive, and nothing else uses the receiver.
        unsafe { libbpf_sys::perf_buffer__consume(self.buffers.as_ptr()) };
    }
}

impl Drop for PerfBuffers {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, and are freed once, the receiver's user first.
        unsafe {
            libbpf_sys::perf_buffer__free(self.buffers.as_ptr());
            drop(Box::from_raw(self.receiver.as_ptr()));
        }
    }
}
