//! Stacks as `include/stacks.h` sends them, put together again.

use std::{collections::HashMap, mem::offset_of};

use waitscope_host::Layout;
use waitscope_model::Nanos;

use crate::{
    Activity,
    plain::Plain,
    tasks::{
        decode_activity,
        types::{self, stack_tag},
    },
};

// SAFETY: stacks.h declares it with integers alone, each at its natural alignment.
unsafe impl Plain for types::stack_start {}
// SAFETY: as above.
unsafe impl Plain for types::stack_head {}

/// Where `pt_regs` has each register, in DWARF's order.
const REGISTERS: [usize; 17] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];
/// Pages whose head was dropped stay until there are so many.
const MOST_UNFINISHED: usize = 1024;

/// The pieces of a stack that could be read.
#[derive(Debug, Default)]
pub struct StackBytes {
    at: Nanos,
    bytes: Vec<u8>,
    /// Each one's address, and where it starts among the bytes.
    pieces: Vec<(u64, usize)>,
}

impl StackBytes {
    pub fn word(&self, address: u64) -> Option<u64> {
        let at = self.pieces.partition_point(|&(start, _)| start <= address).checked_sub(1)?;
        let (start, from) = self.pieces[at];
        let piece = &self.bytes[from..self.pieces.get(at + 1).map_or(self.bytes.len(), |next| next.1)];
        piece.get((address - start) as usize..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

#[derive(Debug)]
pub struct StackCopy {
    pub at: Nanos,
    pub pid: u32,
    pub tid: u32,
    /// `None` if it has given up its memory.
    pub layout: Option<Layout>,
    /// The thread's CPU time so far, which may be a timer tick behind.
    pub cpu_time: Nanos,
    /// As DWARF numbers them.
    pub registers: [u64; 17],
    pub bytes: StackBytes,
    /// Innermost first.
    pub kernel: Vec<u64>,
    pub wait: u32,
    pub activity: Activity,
    /// The id of the statement within its call, or 0.
    pub nest: u64,
    /// If it is going to sleep, how many sleeps this one stands for.
    pub sleeps: Option<u64>,
}

#[derive(Debug)]
pub enum StackNews {
    Taken(Box<StackCopy>),
    /// A sleep whose stack may have been taken has ended.
    Woken {
        tid: u32,
        at: Nanos,
    },
}

pub(crate) enum Piece {
    /// The event is of another kind.
    Foreign,
    Kept,
    Ends(StackNews),
}

/// By thread.
#[derive(Default)]
pub(crate) struct Unfinished(HashMap<u32, StackBytes>);

impl Unfinished {
    pub fn take(&mut self, event: &[u8]) -> Piece {
        let mut rest = event;
        let Some(types::stack_start { at, tag, tid }) = Plain::take(&mut rest) else { return Piece::Foreign };
        let tid = tid as u32;
        match stack_tag(tag.try_into().unwrap_or(0)) {
            stack_tag::STACK_PAGE => {
                rest.split_first_chunk().into_iter().for_each(|(address, bytes)| {
                    self.add_page(tid, at, u64::from_ne_bytes(*address), bytes);
                });
                Piece::Kept
            }
            stack_tag::STACK_HEAD => {
                let bytes = self.0.remove(&tid).filter(|it| it.at == at).unwrap_or_default();
                decode(event, bytes).map_or(Piece::Kept, |it| Piece::Ends(StackNews::Taken(Box::new(it))))
            }
            stack_tag::STACK_WAKE => Piece::Ends(StackNews::Woken { tid, at }),
            _ => Piece::Foreign,
        }
    }

    fn add_page(&mut self, tid: u32, at: Nanos, address: u64, bytes: &[u8]) {
        if self.0.len() > MOST_UNFINISHED {
            self.0.retain(|_, stack| stack.at == at);
        }
        let stack = self.0.entry(tid).or_default();
        if stack.at != at {
            *stack = StackBytes { at, bytes: Vec::with_capacity(16 << 10), pieces: Vec::new() };
        }
        stack.pieces.push((address, stack.bytes.len()));
        stack.bytes.extend_from_slice(bytes);
    }
}

fn decode(event: &[u8], bytes: StackBytes) -> Option<StackCopy> {
    let mut whole = [0; size_of::<types::stack_head>()];
    whole.get_mut(..event.len())?.copy_from_slice(event);
    let head = types::stack_head::take(&mut &whole[..])?;
    let frames = event.len().checked_sub(offset_of!(types::stack_head, kernel))? / size_of::<u64>();
    Some(StackCopy {
        at: head.start.at,
        pid: head.pid as u32,
        tid: head.start.tid as u32,
        layout: (head.stack_start != 0)
            .then_some(Layout { code_end: head.code_end, stack_start: head.stack_start }),
        cpu_time: head.cpu_ns,
        registers: REGISTERS.map(|at| head.registers[at]),
        bytes,
        kernel: head.kernel[..frames].to_vec(),
        wait: head.note.wait,
        activity: decode_activity(head.note.activity as u8),
        nest: head.note.nest,
        sleeps: Some(head.note.one_sleep_in).filter(|&it| it > 0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_has_its_own_pages_and_nothing_in_its_holes() {
        let mut unfinished = Unfinished::default();
        for (at, address, word) in [(1, 0x1ff0, 5), (2, 0x1ff8, 6), (2, 0x3000, 7)] {
            let page = [at, stack_tag::STACK_PAGE.0.into(), 40, address, word].map(u64::to_ne_bytes);
            assert!(matches!(unfinished.take(page.as_flattened()), Piece::Kept));
        }
        let start = types::stack_start { at: 2, tag: stack_tag::STACK_HEAD.0.into(), tid: 40 };
        let head = types::stack_head { start, ..Default::default() };
        let Piece::Ends(StackNews::Taken(copy)) = unfinished.take(head.bytes()) else { panic!() };
        let words = [0x1ff0, 0x1ff8, 0x2000, 0x3000].map(|address| copy.bytes.word(address));
        assert_eq!(words, [None, Some(6), None, Some(7)]);
    }
}
