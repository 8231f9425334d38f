//! The file and nested statement of a sleep that began before the probes, as in a hang.

use std::hash::{BuildHasher, RandomState};

use waitscope_host::{Memory, Process};
use waitscope_model::probe::Plan;

use super::{
    layout::types::{self, limit, place},
    sleeps::{Definition, syscall_places},
};

const FRAMES: usize = 16;
const TEXT_BYTES: usize = limit::NEST_TEXT_BYTES.0 as usize;

/// Each with the id that it was given.
#[derive(Default)]
pub(super) struct AdoptedSleep {
    file: Option<(u64, u32, Vec<u8>)>,
    /// Outermost first.
    nest: Option<(u64, Vec<Vec<u8>>)>,
    lock_stamp: u64,
}

/// Even, unlike the ids of the probes.
fn new_id() -> u64 {
    RandomState::new().hash_one(()) << 1
}

impl AdoptedSleep {
    pub fn of(process: &Process, memory: &Memory, plan: &Plan) -> Self {
        let on_descriptor = |&(number, _): &(usize, u64)| {
            syscall_places().get(number) == Some(&(place::PLACE_DESCRIPTOR.0 as u8))
        };
        let file = process
            .system_call()
            .filter(on_descriptor)
            .and_then(|(_, descriptor)| process.open_file(descriptor));
        let (pointer, offset) = plan.lock_stamp;
        Self {
            lock_stamp: memory
                .pointer(pointer)
                .and_then(|it| memory.u64(it.wrapping_add(offset.into())))
                .unwrap_or(0),
            file: file.map(|(device, path)| (new_id(), device.major << 20 | device.minor, path)),
            nest: nested_texts(memory, plan).filter(|texts| !texts.is_empty()).map(|texts| (new_id(), texts)),
        }
    }

    pub fn describe(&self, task: &mut types::task_state) {
        task.wait_mark = self.lock_stamp;
        let sleep = &mut task.sleep;
        if let Some((id, ..)) = self.file {
            (sleep.file, sleep.place) = (id, place::PLACE_DESCRIPTOR.0 as u16);
        }
        sleep.nest = self.nest.as_ref().map_or(0, |(id, _)| *id);
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        let file = self.file.as_ref().map(|(id, device, path)| {
            let mut parts: Vec<_> =
                path.rsplit(|&byte| byte == b'/').take(limit::PATH_PARTS.0 as usize).collect();
            parts.reverse();
            Definition::File { id: *id, device: *device, parts }
        });
        let nest = self.nest.as_ref().map(|(id, texts)| Definition::Nest {
            id: *id,
            texts: texts.iter().map(|text| (&text[..], text.len() + 1 == TEXT_BYTES)).collect(),
        });
        file.into_iter().chain(nest)
    }
}

fn nested_texts(memory: &Memory, plan: &Plan) -> Option<Vec<Vec<u8>>> {
    let nesting = plan.nesting?;
    let frames = std::iter::successors(memory.pointer(nesting.top), |&frame| memory.pointer(frame));
    let text = |(depth, frame): (usize, u64)| {
        let address = if memory.u64(frame.wrapping_add(8))? == nesting.statement_function {
            memory.pointer(memory.pointer(frame.wrapping_add(16))?)?
        } else {
            let cursor = memory.pointer(nesting.cursor).filter(|_| depth == 0)?;
            memory
                .pointer(cursor.wrapping_add(nesting.cursor_text.into()))
                .filter(|&it| Some(it) != memory.pointer(plan.long_text_pointer))?
        };
        memory.text(address, TEXT_BYTES)
    };
    let mut texts: Vec<_> =
        frames.take(FRAMES).enumerate().filter_map(text).take(limit::NEST_LEVELS.0 as usize).collect();
    texts.reverse();
    Some(texts)
}
