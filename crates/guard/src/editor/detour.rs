//! Making a stopped process call `mmap`, so that it finds its own way back if we die on the way.
//!
//! A frame like that of a signal handler is first put below its stack. One write of its registers then sends it to
//! a `syscall; ret` in its C library. We stop it after the call and restore it. If we are gone, the `ret` leads to
//! the library's `sigreturn`, which restores it from the frame.

use std::{collections::HashMap, io, ops::Range};

use memchr::memmem;
use waitscope_host::Host;

use super::tracee::{Memory, RIP, RSP, Registers, SYSTEM_CALL, Tracee};

const CALL_AND_RETURN: &[u8] = &[0x0f, 0x05, 0xc3];
const SIGRETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
const LARGEST_LIBRARY: u64 = 16 << 20;
/// A function may keep data this far below its stack pointer.
const RED_ZONE: u64 = 128;
const MMAP: u64 = 9;
const RAX: usize = 10;
/// rdi, rsi, rdx, r10, r8 and r9.
const ARGUMENTS: [usize; 6] = [14, 13, 12, 7, 9, 8];
/// The order of `struct sigcontext`: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip and the flags.
const IN_CONTEXT: [usize; 18] = [9, 8, 7, 6, 3, 2, 1, 0, 14, 13, 4, 5, 12, RAX, 11, RSP, RIP, 18];
const CS: usize = 17;
const SS: usize = 20;
/// The frame's words before the floating-point registers, which must be aligned to 64 bytes.
const HEAD_WORDS: usize = 40;
/// The rest of what `fxsave` writes is the kernel's, and zeros there say that no more state follows.
const FLOATING_WORDS: usize = 58;

/// Where each C library has the two pieces of code, by its device and inode.
#[derive(Default)]
pub struct Libraries(HashMap<((u32, u32), u64), [u64; 2]>);

impl Libraries {
    fn code_in(&mut self, tracee: Tracee, memory: &Memory) -> io::Result<[u64; 2]> {
        let missing = || io::Error::other("its C library lacks the code that is needed to get memory");
        let is_library =
            |name: &str| ["libc.so", "libc-2.", "ld-musl-"].iter().any(|it| name.starts_with(it));
        let mappings = Host::local().process(tracee.0).code_mappings()?;
        let library = mappings.iter().find(|it| is_library(it.file_name())).ok_or_else(missing)?;
        let (key, pieces) = ((library.device, library.inode), [CALL_AND_RETURN, SIGRETURN]);
        let is_there = |offsets: &&[u64; 2]| {
            let has = |(offset, piece): (&u64, &[u8])| {
                memory.bytes(library.start + offset, piece.len()).is_ok_and(|it| it == piece)
            };
            offsets.iter().zip(pieces).all(has)
        };
        let offsets = match self.0.get(&key).filter(is_there) {
            Some(&offsets) => offsets,
            None => {
                let code = memory
                    .bytes(library.start, (library.end - library.start).min(LARGEST_LIBRARY) as usize)?;
                let [call, back] = pieces.map(|piece| memmem::find(&code, piece).map(|at| at as u64));
                call.zip(back).ok_or_else(missing)?.into()
            }
        };
        self.0.insert(key, offsets);
        Ok(offsets.map(|offset| library.start + offset))
    }
}

pub struct Detour {
    tracee: Tracee,
    registers: Registers,
    blocked_signals: u64,
    has_called: bool,
}

/// The return address, and then a `ucontext`.
fn frame(at: u64, sigreturn: u64, registers: &Registers, blocked_signals: u64, floating: &[u64]) -> Vec<u8> {
    let mut words = [0; HEAD_WORDS + 64];
    words[0] = sigreturn;
    words[6..24].copy_from_slice(&IN_CONTEXT.map(|position| registers[position]));
    words[24] = registers[CS] | registers[SS] << 48;
    words[29] = at + 8 * HEAD_WORDS as u64;
    words[38] = blocked_signals;
    words[HEAD_WORDS..][..FLOATING_WORDS].copy_from_slice(&floating[..FLOATING_WORDS]);
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

impl Detour {
    /// The process is at a function's start, where the upper halves of its vector registers hold nothing. If
    /// this fails, it can be resumed as it is.
    pub fn to_map(tracee: Tracee, range: Range<u64>, libraries: &mut Libraries) -> io::Result<Self> {
        if tracee.has_shadow_stack() {
            return Err(io::Error::other("it has a shadow stack"));
        }
        let (memory, registers) = (tracee.memory()?, tracee.registers()?);
        let blocked_signals = tracee.blocked_signals()?;
        let [call, sigreturn] = libraries.code_in(tracee, &memory)?;
        let at = registers[RSP].wrapping_sub(RED_ZONE + 8 * (HEAD_WORDS as u64 + 64)) & !63;
        memory
            .write(at, &frame(at, sigreturn, &registers, blocked_signals, &tracee.floating_registers()?))?;

        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let rights = libc::PROT_READ | libc::PROT_WRITE;
        let arguments = [range.start, range.end - range.start, rights as u64, flags as u64, u64::MAX, 0];
        let mut calling = registers;
        (calling[RIP], calling[RSP], calling[RAX], calling[SYSTEM_CALL]) = (call, at, MMAP, u64::MAX);
        ARGUMENTS.into_iter().zip(arguments).for_each(|(position, value)| calling[position] = value);
        tracee.set_registers(calling)?;
        // No handler may run before it is back. This comes second, since only the frame would undo it.
        tracee.block_signals(u64::MAX)?;
        tracee.resume_until_system_call()?;
        Ok(Self { tracee, registers, blocked_signals, has_called: false })
    }

    /// For each of its two stops at the call. After the second it stands as it stood, and this gives the result.
    pub fn advance(&mut self) -> io::Result<Option<io::Result<()>>> {
        if !std::mem::replace(&mut self.has_called, true) {
            return self.tracee.resume_until_system_call().map(|()| None);
        }
        let result = self.tracee.registers()?[RAX].cast_signed();
        self.tracee.block_signals(self.blocked_signals)?;
        self.tracee.set_registers(self.registers)?;
        Ok(Some(if result < 0 { Err(io::Error::from_raw_os_error(-result as i32)) } else { Ok(()) }))
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::{arch::asm, thread};

    use nix::{
        sys::{
            signal::{SigSet, Signal},
            wait::{WaitStatus, waitpid},
        },
        unistd::{ForkResult, fork},
    };

    use super::*;
    use crate::editor::tracee::{Happening, next_happening};

    const RANGE: Range<u64> = 0x2b00_0000_0000..0x2b00_0001_0000;

    /// Signals itself until it has the memory. Gives whether its registers and its mask were always kept.
    fn notices_nothing() -> bool {
        let (mask, pid) = (SigSet::from(Signal::SIGUSR1), std::process::id() as u64);
        let mut is_same = mask.thread_set_mask().is_ok();
        // SAFETY: `msync` changes nothing in anonymous memory, and fails where there is none.
        while unsafe { libc::msync(RANGE.start as *mut _, 1, libc::MS_ASYNC) } != 0 {
            let (mut all, mut real) =
                ([libc::SYS_kill as u64, pid, libc::SIGWINCH as u64, 3, 4, 5, 6], 7.5f64);
            // SAFETY: the call sends an ignored signal, and all that it could change is declared.
            unsafe {
                asm!("syscall", inout("rax") all[0], inout("rdi") all[1], inout("rsi") all[2], inout("rdx") all[3],
                    inout("r10") all[4], inout("r8") all[5], inout("r9") all[6], inout("xmm3") real, clobber_abi("C"));
            }
            is_same &= (all, real) == ([0, pid, libc::SIGWINCH as u64, 3, 4, 5, 6], 7.5);
            is_same &= SigSet::thread_get_mask() == Ok(mask);
        }
        is_same
    }

    fn wait_for(tracee: Tracee, expected: Happening) {
        let (_, happening) =
            std::iter::repeat_with(|| next_happening(Some(tracee), false)).flatten().next().unwrap();
        assert_eq!(happening, expected);
    }

    #[test]
    fn a_process_comes_back_whole_at_whichever_step_its_tracer_dies() {
        for steps in 0..=3 {
            // SAFETY: the child makes only system calls.
            let ForkResult::Parent { child } = unsafe { fork() }.unwrap() else {
                // SAFETY: the calls have no preconditions. The alarm ends it if the test fails.
                unsafe {
                    libc::alarm(60);
                    libc::_exit((!notices_nothing()).into())
                }
            };
            let tracee = Tracee(child.as_raw().cast_unsigned());
            // The kernel lets go when the thread that traces ends, as it does after kill -9.
            let tracer = thread::spawn(move || {
                tracee.seize(false).unwrap();
                wait_for(tracee, Happening::Signal(libc::SIGWINCH));
                let mut detour = Detour::to_map(tracee, RANGE, &mut Libraries::default()).unwrap();
                for step in 1..=steps {
                    wait_for(tracee, Happening::SystemCall);
                    if let Some(result) = (step < steps).then(|| detour.advance().unwrap()).flatten() {
                        return result.unwrap();
                    }
                }
            });
            tracer.join().unwrap();
            // A thread is joined a moment before it has let go.
            while tracee.tracer().is_some() {}
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)), "after {steps} steps");
        }
    }
}
