//! A comparison as one page, which loads nothing and runs only its own script.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::diff::{Basis, Diff, Graph};

use super::{sheets, words};
use crate::cpu::frames;
use crate::html::{write_data, write_head};

const MOST_LINES: usize = 100;

const STYLE: &str = concat!(
    include_str!("../../page/theme.css"),
    include_str!("../../page/layout.css"),
    include_str!("../../page/table.css"),
    include_str!("../../page/flames/flames.css"),
    include_str!("../../page/diff/diff.css"),
);
const BODY: &str = include_str!("../../page/diff/body.html");
const SCRIPT: &str = concat!(
    include_str!("../../page/format.js"),
    include_str!("../../page/dom.js"),
    include_str!("../../page/table.js"),
    include_str!("../../page/sheets.js"),
    include_str!("../../page/flames/tree.js"),
    include_str!("../../page/flames/graph.js"),
    include_str!("../../page/diff/main.js"),
);

fn graph(graph: &Graph) -> Value {
    let (mut functions, mut known) = (Vec::new(), HashMap::new());
    let mut stacks = Vec::new();
    for branch in &graph.branches {
        let position = |name| {
            *known.entry(name).or_insert_with(|| {
                functions.push(json!([name, null, null, null]));
                functions.len() as u32 - 1
            })
        };
        stacks.push(branch.path.iter().map(position).collect());
    }
    let (frames, ends) = frames(&stacks);
    let branches =
        ends.iter().zip(&graph.branches).map(|(end, it)| json!([end, it.weights[0], it.weights[1]]));
    json!({ "title": graph.title, "functions": functions, "frames": frames, "branches": branches.collect::<Value>() })
}

/// What the script reads; `page/diff/types.d.ts` describes it.
fn page(diff: &Diff) -> Value {
    let (setting, first) = (&diff.setting, words::comparisons(diff).next());
    json!({
        "sides": [words::side(&setting.a), words::side(&setting.b)],
        "verdict": diff.verdict,
        "summary": diff.summary,
        "check": diff.check.as_ref().map(|check| &check.text),
        "warnings": ([&setting.caveats[..], &setting.warnings].concat()),
        "notes": words::notes(diff),
        "measure": first.map(|it| it.measure),
        "is_time": first.is_some_and(|it| it.basis != Basis::Share),
        "graphs": diff.graphs.iter().map(graph).collect::<Value>(),
        "sheets": sheets::all(diff, MOST_LINES, |_| true),
    })
}

pub fn html(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    write_head("waitscope diff", STYLE, SCRIPT, out)?;
    out.write_all(BODY.as_bytes())?;
    write_data(&page(diff), SCRIPT, out)
}
