//! The calls in a file of Pin's.

use std::{path::Path, sync::Mutex};

use anyhow::Result;
use waitscope_analysis::functions::Selection;
use waitscope_import::{Import, Options, Resolution};
use waitscope_model::{CallEvent, CallStep, Record};

use super::printer::{Closing, Printer};
use crate::{
    exit::{Outcome, Usage, say},
    inputs::Inputs,
};

struct Reading {
    printer: Printer,
    selection: Selection,
    /// How many more calls may begin.
    room: u64,
    is_cut: bool,
    is_empty: bool,
    written: Result<()>,
}

impl Reading {
    fn take(&mut self, event: CallEvent) -> bool {
        let Some(event) = self.selection.filter(event) else { return true };
        let begins = matches!(event.step, CallStep::Enter { .. });
        self.is_cut |= begins && self.room == 0;
        if self.is_cut || self.written.is_err() {
            return false;
        }
        (self.room, self.is_empty) = (self.room - u64::from(begins), false);
        self.printer.tree.add(event);
        self.written = self.printer.print(false);
        self.written.is_ok() && !self.printer.stream.is_closed
    }
}

pub fn run(path: &Path, selection: Selection, limit: Option<u64>, printer: Printer) -> Result<Outcome> {
    if path != Path::new("-") && !path.exists() {
        let path = path.display();
        return Err(Usage(format!(
            "there is no file {path}. Name a file of Pin's debugtrace, or if {path} is a function, give --pid to trace it"
        ))
        .into());
    }
    // It refuses to wait for a terminal.
    Inputs::find(&[path.to_owned()])?;
    let room = limit.unwrap_or(u64::MAX);
    let reading =
        Mutex::new(Reading { printer, selection, room, is_cut: false, is_empty: true, written: Ok(()) });
    let (take, mut warnings) = (|event| reading.lock().is_ok_and(|mut it| it.take(event)), Vec::new());
    let mut import = Import::new(Options { resolution: Resolution::Finest, redact: false, many: false });
    import.watch.calls = Some(&take);
    import.read(path, &mut |record| {
        warnings.extend(if let Record::Loss(loss) = record { loss.note } else { None })
    })?;

    let Reading { printer, selection, is_cut, is_empty, written, .. } =
        reading.into_inner().expect("nothing panicked");
    written?;
    let unmatched = if is_cut || printer.stream.is_closed { Vec::new() } else { selection.unmatched() };
    if let Some(first) = unmatched.first().filter(|_| is_empty) {
        return Err(Usage(first.clone()).into());
    }
    warnings.extend(unmatched.into_iter().map(|sentence| sentence + "."));
    warnings.extend(is_cut.then(|| super::at_limit(room)));
    warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    printer.finish(Closing { stopped_by: is_cut.then_some("limit"), warnings, ..Closing::default() })?;
    Ok(Outcome::Done)
}
