//! Which file each process has at an address.

use std::{cell::OnceCell, rc::Rc};

use rustc_hash::FxHashMap;
use waitscope_host::{CodeMapping, Host, Layout, Process, monotonic_now};
use waitscope_model::{MILLISECOND, Nanos, SECOND};
use waitscope_symbols::{DebugSearch, Module};

use super::{Thread, code::Code};

const VDSO: &str = "[vdso]";
/// By then a library may have made way for another.
const STALE_AFTER: Nanos = 30 * SECOND;
/// An address may lie in nothing at all, and must not have the list read for every sample.
const LEAST_PAUSE: Nanos = 200 * MILLISECOND;
/// Each holds a descriptor, and a process can map new files without end.
const MOST_FILES: usize = 768;

struct Space {
    process: Process,
    layout: Layout,
    listed: Nanos,
    /// The latest listing was for an address that it did not have either.
    was_in_vain: bool,
    mappings: Vec<(CodeMapping, OnceCell<Rc<Code>>)>,
}

impl Space {
    fn list(process: Process, layout: Layout) -> Option<Self> {
        let listed = monotonic_now();
        let mappings = process.code_mappings().ok().filter(|it| !it.is_empty())?;
        let mappings = mappings.into_iter().map(|mapping| (mapping, OnceCell::new())).collect();
        // Otherwise it has started another program since.
        let is_same = process.layout() == Some(layout);
        is_same.then_some(Self { process, layout, listed, was_in_vain: false, mappings })
    }

    fn at(&self, address: u64) -> Option<&(CodeMapping, OnceCell<Rc<Code>>)> {
        let at = self.mappings.partition_point(|(mapping, _)| mapping.end <= address);
        self.mappings.get(at).filter(|(mapping, _)| mapping.start <= address)
    }
}

/// A device and an inode, or the name of what is no file.
type FileId = ((u32, u32), u64, Option<String>);

/// Each is read once for all processes, and stays open, so that it outlives them and its inode is not reused.
struct Files {
    host: Host,
    search: DebugSearch,
    known: FxHashMap<FileId, Rc<Code>>,
}

impl Files {
    /// `None` if the process no longer has it, or too many are in use.
    fn open(&mut self, process: &Process, mapping: &CodeMapping) -> Option<Rc<Code>> {
        let key = (mapping.device, mapping.inode, (mapping.inode == 0).then(|| mapping.path.clone()));
        if let Some(code) = self.known.get(&key) {
            return Some(Rc::clone(code));
        }
        if self.known.len() >= MOST_FILES {
            self.known.retain(|_, code| Rc::strong_count(code) > 1);
        }
        if self.known.len() >= MOST_FILES {
            return None;
        }
        let (name, path) = (mapping.file_name(), process.mapped_file(mapping));
        let module = match mapping.inode {
            0 => (name == VDSO).then(|| self.vdso()).flatten(),
            _ if path.metadata().is_err() => return None,
            _ => Module::open(&path, name, &self.search).ok(),
        };
        Some(Rc::clone(self.known.entry(key).or_insert(Rc::new(Code::new(name, module)))))
    }

    /// All processes have the same.
    fn vdso(&self) -> Option<Module> {
        let own = self.host.process(std::process::id());
        let CodeMapping { start, end, .. } =
            own.code_mappings().ok()?.into_iter().find(|it| it.path == VDSO)?;
        Module::of_bytes(&own.memory().ok()?.bytes(start, (end - start) as usize)?, VDSO, &self.search).ok()
    }

    fn at(&mut self, space: &Space, address: u64) -> Option<(Rc<Code>, u64)> {
        let (mapping, code) = space.at(address)?;
        let code = match code.get() {
            Some(code) => code,
            None => self.open(&space.process, mapping).map(|opened| code.get_or_init(|| opened))?,
        };
        Some((Rc::clone(code), address - mapping.start + mapping.offset))
    }
}

pub struct Spaces {
    files: Files,
    /// The main process's, which its children start with.
    main: Option<Space>,
    by_pid: FxHashMap<u32, Space>,
    swept: Nanos,
    too_late_at: Option<Nanos>,
}

impl Spaces {
    pub fn new(host: &Host, search: DebugSearch) -> Self {
        let files = Files { host: host.clone(), search, known: FxHashMap::default() };
        Self { files, main: None, by_pid: FxHashMap::default(), swept: 0, too_late_at: None }
    }

    /// Reading a large program, or downloading names, would hold up a recording that has begun.
    pub fn open_main(&mut self, main_pid: u32, with_libraries: bool) {
        let process = self.files.host.process(main_pid);
        let entry = process.entry_address().ok();
        self.main = process.layout().and_then(|layout| Space::list(process, layout));
        let Some(main) = &self.main else { return };
        let libraries = main.mappings.iter().filter(|_| with_libraries).map(|(mapping, _)| mapping.start);
        entry.into_iter().chain(libraries).for_each(|address| drop(self.files.at(main, address)));
    }

    pub fn is_too_late(&self, now: Nanos) -> bool {
        self.too_late_at.is_some_and(|at| now < at + STALE_AFTER)
    }

    /// Gives the file, and the offset in it.
    pub fn find(&mut self, thread: Thread, address: u64) -> Option<(Rc<Code>, u64)> {
        let Thread { pid, tid, layout, at } = thread;
        if at > self.swept + STALE_AFTER {
            self.swept = at;
            self.by_pid.retain(|_, space| space.listed + STALE_AFTER > at);
            if let Some(main) = self.main.as_mut().filter(|main| main.listed + STALE_AFTER < at)
                && let Some(anew) = Space::list(main.process.clone(), main.layout)
            {
                *main = anew;
            }
        }
        let inherited = self.main.as_ref().filter(|main| main.layout == layout);
        if let Some(found) = inherited.and_then(|main| self.files.at(main, address)) {
            return Some(found);
        }
        let may_do = |space: &Space| {
            let is_recent = at < space.listed + if space.was_in_vain { LEAST_PAUSE } else { 0 };
            space.layout == layout && (is_recent || space.at(address).is_some())
        };
        if !self.by_pid.get(&pid).is_some_and(may_do) {
            let Some(space) = Space::list(self.files.host.process(tid), layout) else {
                self.too_late_at = Some(at);
                return None;
            };
            self.by_pid.insert(pid, Space { was_in_vain: space.at(address).is_none(), ..space });
        }
        let space = self.by_pid.get_mut(&pid)?;
        // The thread that it was listed through may have ended.
        if space.process.pid != tid {
            space.process = self.files.host.process(tid);
        }
        self.files.at(space, address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_new_files_displace_only_those_that_are_not_in_use() {
        let (host, search) = (Host::local(), DebugSearch::default());
        let (process, mut files) = (host.process(std::process::id()), Spaces::new(&host, search).files);
        let mut open = |number: usize| {
            let path = format!("[anon:{number}]");
            files.open(&process, &CodeMapping { start: 0, end: 1, offset: 0, device: (0, 0), inode: 0, path })
        };
        let mut in_use = Vec::from_iter((0..2 * MOST_FILES).filter_map(&mut open));
        assert_eq!(in_use.len(), MOST_FILES);
        in_use.truncate(1);
        assert!((MOST_FILES..4 * MOST_FILES).all(|number| open(number).is_some()));
        assert!(Rc::ptr_eq(&open(0).unwrap(), &in_use[0]));
        assert!(files.known.len() <= MOST_FILES);
    }
}
