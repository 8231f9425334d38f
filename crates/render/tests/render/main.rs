//! What people see: the text, the JSON and the page.

mod page;
#[path = "../../../analysis/tests/fold/recording.rs"]
mod recording;
#[path = "../../../analysis/tests/fold/sampled.rs"]
mod sampled;
mod scenes;
mod terminal;
mod top;

use std::io::{self, Write};

use waitscope_analysis::Report;

fn rendered(report: &Report, render: impl Fn(&Report, &mut dyn Write) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    render(report, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}
