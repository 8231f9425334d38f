//! Setting many uprobes: those of a file at once where the kernel can, and else one by one.

use std::{collections::HashMap, io, os::fd::AsRawFd, path::Path, ptr};

use libbpf_rs::{Link, UprobeMultiOpts, libbpf_sys};

use super::{Plan, Site, types::limit};
use crate::{Error, error::Step, kernel, loader::Loaded};

const PAGE_BITS: u32 = 12;
const STEP: &str = "set a probe in the program";

/// Whether the kernel has links of many uprobes (Linux 6.6), and applies them to all of a process's
/// threads (6.10). The mending of that also made it refuse a negative pid before it looks at the file.
pub fn sets_many_at_once() -> bool {
    const RETURN_0: [u64; 2] = [0xb7, 0x95];
    let mut loading = libbpf_sys::bpf_prog_load_opts {
        sz: size_of::<libbpf_sys::bpf_prog_load_opts>() as _,
        expected_attach_type: libbpf_sys::BPF_TRACE_UPROBE_MULTI,
        ..Default::default()
    };
    let (kind, licence) = (libbpf_sys::BPF_PROG_TYPE_KPROBE, c"Dual MIT/GPL".as_ptr());
    // SAFETY: an instruction is 64 bits, and the name may be null.
    let loaded = unsafe {
        libbpf_sys::bpf_prog_load(kind, ptr::null(), licence, RETURN_0.as_ptr().cast(), 2, &mut loading)
    };
    let Ok(program) = kernel::own(loaded) else { return false };
    let refusal = |pid: i32| {
        let (mut linking, offset) = (libbpf_sys::bpf_link_create_opts::default(), 0);
        linking.sz = size_of_val(&linking) as _;
        // SAFETY: the path and the offset outlive the call. The path is a folder's, so no link is made.
        unsafe {
            let many = &mut linking.__bindgen_anon_1.uprobe_multi;
            (many.path, many.offsets, many.cnt, many.pid) = (c"/".as_ptr(), &offset, 1, pid.cast_unsigned());
            libbpf_sys::bpf_link_create(program.as_raw_fd(), 0, loading.expected_attach_type, &linking);
        }
        io::Error::last_os_error().raw_os_error()
    };
    kernel::may_take_typed_form() && refusal(0) == Some(libc::EBADF) && refusal(-1) == Some(libc::EINVAL)
}

/// How the probes will know each site, in the plan's order.
pub struct Keys {
    pub all: Vec<u32>,
    pub are_cookies: bool,
}

impl Keys {
    pub fn new(plan: &Plan, are_cookies: bool) -> Result<Self, Error> {
        let mut lanes = HashMap::<u32, u32>::new();
        let key = |(at, site): (usize, &Site)| {
            let in_page = site.offset as u32 & ((1 << PAGE_BITS) - 1);
            let lane = *lanes.entry(in_page).and_modify(|lane| *lane += 1).or_default();
            match are_cookies {
                true => Ok(at as u32),
                false if lane < limit::LANES.0 => Ok(lane << PAGE_BITS | in_page),
                false => Err(Error::Lacks("a way to tell so many probes apart".to_owned())),
            }
        };
        let sites = plan.files.iter().flat_map(|(_, sites)| sites).enumerate();
        Ok(Self { all: sites.map(key).collect::<Result<_, _>>()?, are_cookies })
    }

    fn program(&self, key: u32) -> String {
        if self.are_cookies { "on_any_site".to_owned() } else { format!("on_lane_{}", key >> PAGE_BITS) }
    }

    pub fn need(&self, program: &str) -> bool {
        self.all.iter().any(|&key| self.program(key) == program)
    }

    /// Gives each link with the keys of its sites.
    pub fn set(&self, loaded: &Loaded, plan: &Plan) -> Result<Vec<(Link, Vec<u32>)>, Error> {
        let mut links = Vec::new();
        let (pid, mut keys) = (plan.only_pid.map_or(-1, u32::cast_signed), self.all.iter().copied());
        for (path, sites) in &plan.files {
            let own: Vec<_> = sites.iter().map(|site| site.offset as usize).zip(keys.by_ref()).collect();
            if self.are_cookies {
                let link = set_all(loaded, pid, path, own.iter().copied())?;
                links.push((link, own.into_iter().map(|(_, key)| key).collect()));
                continue;
            }
            for (offset, key) in own {
                let link = loaded.program(&self.program(key)).attach_uprobe(false, pid, path, offset);
                links.push((link.step(STEP)?, vec![key]));
            }
        }
        Ok(links)
    }
}

fn set_all(
    loaded: &Loaded,
    pid: i32,
    path: &Path,
    sites: impl Iterator<Item = (usize, u32)>,
) -> Result<Link, Error> {
    let (offsets, cookies) = sites.map(|(offset, key)| (offset, u64::from(key))).unzip();
    let options = UprobeMultiOpts { offsets, cookies, ..Default::default() };
    loaded.program("on_any_site").attach_uprobe_multi_with_opts(pid, path, "", options).step(STEP)
}
