//! From a copy of a stack to the names of its functions.

mod code;
mod frames;
mod spaces;

use std::rc::Rc;

use code::{Code, Place};
pub use frames::FrameId;
use frames::Frames;
use spaces::Spaces;
use waitscope_capture::StackCopy;
use waitscope_engines::{About, layers};
use waitscope_host::{Host, Layout, Process, monotonic_now};
use waitscope_model::{Nanos, Stack, StackId};
use waitscope_symbols::{Caller, DebugSearch, Registers};

use crate::Error;

const MOST_FRAMES: usize = 1000;
/// Far more than any one function's own variables take.
const MOST_SEARCHED_BYTES: u64 = 128 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unwound {
    /// Innermost first.
    frames: Vec<FrameId>,
    is_cut: bool,
}

pub struct Unwinder {
    spaces: Spaces,
    frames: Frames,
}

/// A thread whose stack is being unwound.
#[derive(Clone, Copy)]
struct Thread {
    pid: u32,
    tid: u32,
    layout: Layout,
    at: Nanos,
}

type Memory<'a> = &'a dyn Fn(u64) -> Option<u64>;

impl Unwinder {
    /// It comes after the probes are loaded, so that they have names too.
    pub fn new(host: &Host, about: &About, debuginfod: bool, with_kernel: bool) -> Result<Self, Error> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Error::Stacks("they can be unwound only on x86-64. Record without them".to_owned()));
        }
        let mut search = DebugSearch::under(&host.process(about.main_pid).root());
        if debuginfod {
            search = search.with_debuginfod().map_err(|why| Error::Stacks(format!("--debuginfod: {why}")))?;
        }
        let mut spaces = Spaces::new(host, search);
        spaces.open_main(about.main_pid, debuginfod);
        Ok(Self { spaces, frames: Frames::new(host, about.engine, with_kernel) })
    }

    /// For a server that has restarted.
    pub fn follow(&mut self, main_pid: u32) {
        self.spaces.open_main(main_pid, false);
    }

    /// Sentences on the names that will be missing.
    pub fn notes(&self) -> Vec<String> {
        let hidden = self.frames.lacks_kernel().then(|| {
            "This host hides the kernel's addresses (kernel.kptr_restrict), so its functions have no names or layers."
                .to_owned()
        });
        hidden.into_iter().collect()
    }

    /// Whether processes have lately ended before their libraries could be listed.
    pub fn is_too_late(&self, now: Nanos) -> bool {
        self.spaces.is_too_late(now)
    }

    pub fn unwind(&mut self, copy: &StackCopy) -> Unwound {
        let &StackCopy { pid, tid, at, .. } = copy;
        let kernel = self.frames.of_kernel(&copy.kernel, copy.sleeps.is_some());
        let registers = Registers(copy.registers.map(Some));
        let Some(layout) = copy.layout.filter(|_| registers.stack() != Some(0)) else {
            // All of it is in the kernel.
            return Unwound { frames: kernel, is_cut: false };
        };
        let thread = Thread { pid, tid, layout, at };
        self.walk(kernel, thread, registers, &|address| copy.bytes.word(address))
    }

    /// For a thread that fell asleep before the probes began. It is not stopped, so it may wake meanwhile.
    pub fn unwind_sleeper(&mut self, process: &Process) -> Option<Unwound> {
        let (memory, place) = (process.memory().ok()?, process.sleeping_place()?);
        let (pid, layout) = (process.leader()?, process.layout()?);
        let kernel = process.kernel_stack().iter().map(|name| self.frames.in_kernel(name)).collect();
        let thread = Thread { pid, tid: process.pid, layout, at: monotonic_now() };
        let unwound =
            self.walk(kernel, thread, Registers::at(place.0, place.1), &|address| memory.u64(address));
        (process.sleeping_place() == Some(place)).then_some(unwound)
    }

    fn place(&mut self, thread: Thread, address: u64) -> Option<(Rc<Code>, Rc<Place>)> {
        let (code, offset) = self.spaces.find(thread, address)?;
        let place = code.place(offset, &mut self.frames);
        Some((code, place))
    }

    fn walk(
        &mut self,
        mut frames: Vec<FrameId>,
        thread: Thread,
        mut registers: Registers,
        memory: Memory,
    ) -> Unwound {
        // A call may be a function's last instruction, so a return address counts as the byte before it.
        let mut back = 0;
        while frames.len() < MOST_FRAMES {
            let address = registers.instruction().and_then(|address| address.checked_sub(back));
            let Some((code, place)) = address.and_then(|address| self.place(thread, address)) else {
                // Further out, it may be no address of code at all.
                frames.extend((back == 0).then(|| self.frames.unknown(None)));
                break;
            };
            frames.push(place.frame);
            let ruled = code.module.as_ref().zip(place.rule.as_ref());
            if ruled.is_some_and(|(_, rule)| rule.needs_frame_pointer())
                && registers.frame_pointer().is_none()
            {
                registers =
                    self.find_frame_pointer(thread, registers, &code, &place, memory).unwrap_or(registers);
            }
            let is_signal = ruled.is_some_and(|(_, rule)| rule.is_signal);
            let caller = match ruled {
                Some((module, rule)) => module.caller(rule, &registers, memory),
                None => registers.caller_by_frame_pointer(memory),
            };
            match caller {
                Caller::None => return Unwound { frames, is_cut: false },
                Caller::Found(caller) if is_signal || caller.stack() > registers.stack() => {
                    registers = caller
                }
                _ => break,
            }
            back = u64::from(!is_signal);
        }
        Unwound { frames, is_cut: true }
    }

    /// The kernel does not show a sleeper's. The frame is where the stack returns to a call of this very function.
    fn find_frame_pointer(
        &mut self,
        thread: Thread,
        registers: Registers,
        code: &Rc<Code>,
        place: &Place,
        memory: Memory,
    ) -> Option<Registers> {
        let (start, function) = (registers.stack()?, place.function?);
        let words = (start..start.checked_add(MOST_SEARCHED_BYTES)?).step_by(16);
        let mut words = words.map_while(|frame| Some((frame, memory(frame + 8)?)));
        let (frame, _) = words.find(|&(_, word)| {
            let found = self.spaces.find(thread, word).filter(|(other, _)| Rc::ptr_eq(other, code));
            found.and_then(|(_, offset)| code.called_before(offset)) == Some(function)
        })?;
        Some(registers.with_frame_pointer(frame))
    }

    pub fn stack(&self, id: StackId, unwound: &Unwound) -> Stack {
        let frames: Vec<_> = unwound.frames.iter().rev().map(|&id| self.frames.get(id).clone()).collect();
        Stack { id, layer: layers::decide(&frames), frames, is_cut: unwound.is_cut }
    }
}
