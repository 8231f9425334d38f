//! The events that marks on a server's functions tell.

use waitscope_capture::{Call, Seen};
use waitscope_engines::Instance;
use waitscope_model::{
    Access, Act, Execution, Interval, Operation,
    probe::{FILE_WAITS, Plan},
};

use super::{files::File, lane::Lane, names::Names, steps::Role};

pub fn take(what: &Seen, during: Interval, lane: &mut Lane, names: &mut Names, instance: &dyn Instance) {
    match *what {
        Seen::ParsedText(text) => instance.note_parse(text),
        _ if !lane.is_wanted => {}
        Seen::Wait { word, parameters } => {
            lane.latest_get.inspect(|&block| instance.note_wait(word, parameters, block));
            lane.add(during, names.labels.id(word, instance), Act::TimedWait(parameters), Role::EndsWait);
        }
        Seen::CallEnd => lane.end_statement(during.end),
        Seen::Handle { handle, .. } if handle.number == 0 => lane.end_statement(during.start),
        Seen::Handle { handle, began_earlier } => {
            let execution = Execution { began_earlier, ..Execution::default() };
            lane.begin_statement(names.statements.of_handle(handle, instance).id, during, execution);
        }
        Seen::Parse => lane.add(during, None, Act::Parse, Role::Plain),
        Seen::Visit { operands, access } => {
            let Some(io) = instance.visit(access, operands, lane.latest_get) else { return };
            if matches!(access, Access::Consistent | Access::Current) {
                lane.latest_get = io.address;
            }
            lane.add(during, None, Act::Logical(io), Role::Plain);
        }
        _ => {}
    }
}

/// The word of a sleep on a file outside any marked wait, as the probes of tasks make it.
pub fn file_wait(plan: &Plan, seen: &Call, file: Option<&File>) -> Option<u32> {
    let logs = plan.marks.as_ref()?.logs.as_ref().filter(|_| seen.wait == 0 && seen.call.slept)?;
    let name = file.filter(|file| file.device.is_some())?.name.rsplit('/').next()?;
    let log = logs.iter().position(|start| !start.is_empty() && name.as_bytes().starts_with(start));
    let operations = [Operation::Read, Operation::Write, Operation::Flush];
    let operation = operations.iter().position(|&it| Some(it) == seen.call.operation)?;
    Some(FILE_WAITS + (3 * log.map_or(0, |at| at + 1) + operation) as u32)
}
