//! A process under ptrace. Signals are bare numbers, since real-time ones must be passed on too.

use std::{fs::File, io, os::unix::fs::FileExt};

/// x86-64's, in the order in which the kernel saves them.
pub type Registers = [u64; 27];
pub const SYSTEM_CALL: usize = 15;
pub const RIP: usize = 16;
pub const RSP: usize = 19;

const GENERAL: usize = 1;
const FLOATING: usize = 2;
const GET_MASK: u32 = 0x420a;
const SET_MASK: u32 = 0x420b;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tracee(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    Ended,
    /// It is about to take this signal.
    Signal(i32),
    SystemCall,
    /// Somebody has stopped it, as with SIGSTOP.
    Paused,
    /// It has forked, has just been born, or was continued.
    Other,
}

/// Of any tracee, or of one. Unless it is `consumed`, the kernel keeps the signal that a process has stopped for,
/// and delivers it if we die.
pub fn next_happening(of: Option<Tracee>, consumed: bool) -> Option<(Tracee, Happening)> {
    let (kind, id) = of.map_or((libc::P_ALL, 0), |it| (libc::P_PID, it.0));
    let flags = libc::WEXITED
        | libc::WSTOPPED
        | libc::__WALL
        | libc::WNOHANG
        | if consumed { 0 } else { libc::WNOWAIT };
    // SAFETY: zeros are a siginfo_t, the call writes only to it, and a child's has these members.
    let (pid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(kind, id, &mut info, flags);
        (info.si_pid(), info.si_code, info.si_status())
    };
    let happening = match (status >> 8, status & 0xff) {
        _ if code != libc::CLD_TRAPPED && code != libc::CLD_STOPPED => Happening::Ended,
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Happening::SystemCall,
        (0, signal) => Happening::Signal(signal),
        (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => Happening::Paused,
        _ => Happening::Other,
    };
    (pid > 0).then_some((Tracee(pid.cast_unsigned()), happening))
}

fn options(forks: bool) -> usize {
    // Without this, a stop at a system call would become a real SIGTRAP if we died.
    (libc::PTRACE_O_TRACESYSGOOD | if forks { libc::PTRACE_O_TRACEFORK } else { 0 }) as usize
}

impl Tracee {
    /// # Safety
    /// `data` is what the request takes: a number, or memory that it may read or write.
    unsafe fn request(self, request: u32, address: usize, data: usize) -> io::Result<()> {
        // SAFETY: the caller vouches for the arguments.
        let result =
            unsafe { libc::syscall(libc::SYS_ptrace, request as usize, self.0 as usize, address, data) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// For requests that touch no memory of ours.
    fn order(self, request: u32, address: usize, number: usize) -> io::Result<()> {
        // SAFETY: callers pass only requests whose data is a number.
        unsafe { self.request(request, address, number) }
    }

    fn exchange(self, request: u32, set: usize, words: &mut [u64]) -> io::Result<()> {
        let mut vector = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
        // SAFETY: the kernel keeps within the vector, which outlives the call.
        unsafe { self.request(request, set, (&raw mut vector).expose_provenance()) }
    }

    /// This does not stop it.
    pub fn seize(self, forks: bool) -> io::Result<()> {
        self.order(libc::PTRACE_SEIZE, 0, options(forks))
    }

    pub fn leave_its_children(self) -> io::Result<()> {
        self.order(libc::PTRACE_SETOPTIONS, 0, options(false))
    }

    /// `signal` is delivered, unless it is 0.
    pub fn resume(self, signal: i32) -> io::Result<()> {
        self.order(libc::PTRACE_CONT, 0, signal as usize)
    }

    pub fn resume_until_system_call(self) -> io::Result<()> {
        self.order(libc::PTRACE_SYSCALL, 0, 0)
    }

    /// It stays paused, and goes on when whoever paused it says so.
    pub fn leave_paused(self) -> io::Result<()> {
        self.order(libc::PTRACE_LISTEN, 0, 0)
    }

    pub fn registers(self) -> io::Result<Registers> {
        let mut registers = Registers::default();
        self.exchange(libc::PTRACE_GETREGSET, GENERAL, &mut registers).map(|()| registers)
    }

    /// All change at once.
    pub fn set_registers(self, mut registers: Registers) -> io::Result<()> {
        self.exchange(libc::PTRACE_SETREGSET, GENERAL, &mut registers)
    }

    /// As `fxsave` writes them.
    pub fn floating_registers(self) -> io::Result<[u64; 64]> {
        let mut registers = [0; 64];
        self.exchange(libc::PTRACE_GETREGSET, FLOATING, &mut registers).map(|()| registers)
    }

    pub fn blocked_signals(self) -> io::Result<u64> {
        let mut mask = 0u64;
        // SAFETY: the request writes the 8 bytes that it is told of.
        unsafe { self.request(GET_MASK, 8, (&raw mut mask).expose_provenance()) }.map(|()| mask)
    }

    pub fn block_signals(self, mask: u64) -> io::Result<()> {
        // SAFETY: the request reads the 8 bytes that it is told of.
        unsafe { self.request(SET_MASK, 8, (&raw const mask).expose_provenance()) }
    }

    /// An aligned word is written whole or not at all.
    pub fn set_word(self, address: u64, word: u64) -> io::Result<()> {
        self.order(libc::PTRACE_POKEDATA, address as usize, word as usize)
    }

    pub fn memory(self) -> io::Result<Memory> {
        File::options().read(true).write(true).open(format!("/proc/{}/mem", self.0)).map(Memory)
    }

    /// A line of its status, after the colon.
    pub fn status(self, name: &str) -> Option<String> {
        let status = std::fs::read(format!("/proc/{}/status", self.0)).ok()?;
        let value = |line: &str| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned());
        String::from_utf8_lossy(&status).lines().find_map(value)
    }

    pub fn tracer(self) -> Option<u32> {
        self.status("TracerPid")?.parse().ok().filter(|&pid| pid != 0)
    }

    /// It would be killed for returning to an address that it did not call from.
    pub fn has_shadow_stack(self) -> bool {
        self.status("x86_Thread_features").is_some_and(|features| features.contains("shstk"))
    }
}

pub struct Memory(File);

impl Memory {
    pub fn bytes(&self, address: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.0.read_exact_at(&mut bytes, address).map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, address).map(|()| u64::from_ne_bytes(bytes))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }
}
