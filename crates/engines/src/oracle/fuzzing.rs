//! For `fuzz/`.

use waitscope_host::Process;
use waitscope_model::probe::FieldValue;

use super::{columns::Columns, events::Events, sessions, texts::Texts};
use crate::{Image, Query};

/// The user, the wait and the statement of the session that `slot` points to. `table` stands for a login's rows and for
/// the cache, which give the layout where the program does not.
pub fn session(process: &Process, slot: u64, fields: &[FieldValue], table: &str) -> Option<[String; 3]> {
    sessions::identity(fields, true);
    let row = |line: &str| Vec::from_iter(line.split('|').map(|cell| Some(cell.to_owned())));
    let query: Query = &mut |_| Ok(table.lines().map(row).collect());
    let image = Image::of(process)?;
    let events = Events::in_memory(&image).or_else(|_| Events::by_query(query)).ok()?;
    let asked = || Columns::by_query(query).ok().flatten();
    let columns = Columns::in_program(&image).or_else(asked).or_else(|| Columns::in_text(table))?;
    events.between_calls();
    columns.identity();

    let (memory, layout) = (&image.memory, columns.layout());
    let session = memory.pointer(slot)?;
    let word =
        columns.present_wait(memory, session).filter(|&it| columns.fit(memory, session, process.pid, it))?;
    let [hash, handle] = [layout.statement, layout.handle].map(|at| session.wrapping_add(at.into()));
    let (_, id) = Texts::default().find(memory, memory.u32(hash)?, memory.u64(handle)?)?;
    Some([columns.who(memory, session)?.1, events.name(word)?.to_owned(), id])
}
