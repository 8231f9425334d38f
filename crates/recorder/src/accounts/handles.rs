//! Statements that a session shows only by a number, and whose text the engine may find.

use waitscope_capture::Handle;
use waitscope_engines::Instance;
use waitscope_model::Statement;

use super::statements::{Known, Placeholder, Statements};

const MOST_HANDLES: usize = 100_000;
/// The high half of the fingerprint of one without a text.
const WITHOUT_TEXT: u64 = 0x6861_7368 << 32;

impl Statements {
    pub fn of_handle(&mut self, handle: Handle, instance: &dyn Instance) -> Known {
        if handle.number == 0 {
            return Placeholder::NoStatement.into();
        }
        if let Some(known) =
            self.by_handle.get(&handle).copied().and_then(|fingerprint| self.recall(fingerprint))
        {
            return known;
        }
        let Some((text, id)) = instance.statement(handle.number, handle.address) else {
            let fingerprint = WITHOUT_TEXT | u64::from(handle.number);
            let text = || format!("(SQL with hash value {})", handle.number);
            return self.find_or_add(fingerprint, |_| Statement {
                fingerprint,
                text: text(),
                ..Statement::default()
            });
        };
        let known = self.intern(&text, false);
        if self.by_handle.len() >= MOST_HANDLES {
            self.by_handle.clear();
        }
        self.by_handle.insert(handle, known.fingerprint);
        self.note_engine_name(known, handle.number.into(), || id);
        known
    }
}
