//! For `fuzz/`.

use waitscope_host::Process;
use waitscope_model::probe::FieldValue;

use super::{Layout, Locks, layout};
use crate::{Blocker, Image};

/// Who is in the way of the session that `slot` points to.
pub fn blocker(process: &Process, slot: u64, fields: &[FieldValue]) -> Option<Blocker> {
    layout::identity(false, fields);
    let image = Image::of(process)?;
    let (layout, memory) = (Layout::of(&image).ok()?, &image.memory);
    let (session, _) = layout.connection_in(memory, slot)?;
    layout.blocker(memory, Locks::of(&image).holder(memory, session)?)
}
