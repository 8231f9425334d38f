//! The results that a lab saves. They hold no records, and only a comparison takes them.

use std::io::Read;

use crate::{
    Cause,
    formats::{Format, Input, Job},
    text,
};

const LONGEST: u64 = 32 << 20;
const KEY: &str = "\"waitscope_lab\"";

/// Is given a file's name and its JSON.
pub type LabSink<'a> = &'a (dyn Fn(&str, String) + Sync);

pub const FORMAT: Format =
    Format { name: "the results of a lab, which `waitscope diff` reads", recognises, read };

fn json(bytes: &[u8]) -> String {
    text::decoded(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

/// A tool that sorts keys moves the one that tells it to the end, so its first case tells it too.
fn recognises(head: &[u8]) -> bool {
    let text = json(head);
    text.trim_start().starts_with('{')
        && (text.contains(KEY) || text.contains("\"response_s\"") && text.contains("\"layers_s\""))
}

fn read(Input { whole, .. }: Input, job: &mut Job) -> Result<(), Cause> {
    let mut bytes = Vec::new();
    if whole.take(LONGEST + 1).read_to_end(&mut bytes)? as u64 > LONGEST {
        return Err(Cause::ResultsTooLong { limit: LONGEST });
    }
    job.watch.lab_files.inspect(|take| take(job.name, json(&bytes)));
    Ok(())
}
