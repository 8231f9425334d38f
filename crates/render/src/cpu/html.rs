//! A profile of stacks as one page, which loads nothing and runs only its own script.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::cpu::{CpuProfile, Flame, UNKNOWN_LAYER, WorkKind, part_name};
use waitscope_model::{Layer, LayerPath};

use super::{columns, words};
use crate::header;
use crate::html::{write_data, write_head};
use crate::text::findings::one_line;
use crate::units::shortened;

const MOST_CHARACTERS_OF_SQL: usize = 300;

const STYLE: &str = concat!(
    include_str!("../../page/theme.css"),
    include_str!("../../page/layout.css"),
    include_str!("../../page/table.css"),
    include_str!("../../page/flames/flames.css"),
);
const BODY: &str = include_str!("../../page/flames/body.html");
const SCRIPT: &str = concat!(
    include_str!("../../page/format.js"),
    include_str!("../../page/dom.js"),
    include_str!("../../page/table.js"),
    include_str!("../../page/flames/tree.js"),
    include_str!("../../page/flames/graph.js"),
    include_str!("../../page/flames/choices.js"),
    include_str!("../../page/flames/tables.js"),
    include_str!("../../page/flames/main.js"),
);

fn about(profile: &CpuProfile) -> Value {
    json!({
        "instances": header::instances(&profile.setting.sources),
        "time_range": words::time_range(profile),
        "filters": profile.setting.filters,
        "warnings": profile.setting.warnings,
        "method": words::method(profile),
        "notes": words::notes(profile),
        "is_time": profile.seconds.is_some(),
        "samples": profile.samples,
        "has_callers": profile.has_callers,
        "function": profile.function.as_ref().map(|it| &it.name),
        "off_cpu": profile.off_cpu,
        "no_wait": words::NO_WAIT,
        "columns": { "layers": columns::LAYERS, "functions": columns::BY_SELF },
    })
}

/// Stacks share their outer frames: each frame is its caller's position, or -1, and its function. Also gives each
/// stack's innermost frame.
pub(crate) fn frames(stacks: &[Box<[u32]>]) -> (Vec<(i64, u32)>, Vec<i64>) {
    let (mut frames, mut known) = (Vec::new(), HashMap::new());
    let mut frame = |caller, &function: &u32| {
        *known.entry((caller, function)).or_insert_with(|| {
            frames.push((caller, function));
            frames.len() as i64 - 1
        })
    };
    let ends = stacks.iter().map(|stack| stack.iter().fold(-1, &mut frame)).collect();
    (frames, ends)
}

/// What the script reads; `page/flames/types.d.ts` describes it.
fn page(profile: &CpuProfile) -> Value {
    let (all, mut paths) = (&profile.flames, Vec::new());
    let (frames, ends) = frames(&all.stacks);
    let flame = |it: &Flame| {
        let path = paths.iter().position(|&known| known == it.layer).unwrap_or_else(|| {
            paths.push(it.layer);
            paths.len() - 1
        });
        let choices = json!([u8::from(it.is_blocked), it.work as u8, it.role, it.statement, it.wait]);
        json!([ends[it.stack], path, it.weight.round(), it.count, choices])
    };
    let flames: Vec<_> = all.flames.iter().map(flame).collect();
    let path = |path: Option<_>| {
        let (layer, part) = path.map_or((UNKNOWN_LAYER, None), |it: LayerPath| (it.layer.name(), it.part));
        json!({ "layer": layer, "part": path.map(part_name), "is_own": part.is_none() })
    };
    let totals: HashMap<_, _> =
        profile.functions.iter().map(|it| ((&it.name[..], it.module.as_deref()), it.total_share)).collect();
    let functions = all.functions.iter().map(|(it, layer)| {
        json!([it.name, it.module, layer.map(Layer::name), totals.get(&(&*it.name, it.module.as_deref()))])
    });
    let shown: Vec<_> = profile.work.iter().filter(|it| it.is_shown).collect();
    let sql = |(_, text): &(String, String)| shortened(&one_line(text), MOST_CHARACTERS_OF_SQL);
    json!({
        "about": about(profile),
        "functions": functions.collect::<Value>(),
        "frames": frames,
        "paths": paths.into_iter().map(path).collect::<Value>(),
        "flames": flames,
        "work": if let [only] = shown[..] { json!(only.name as u8) } else { Value::Null },
        "choices": [["On CPU", "Off CPU"], WorkKind::ALL.map(WorkKind::name), all.roles, all.statements.iter().map(sql).collect::<Value>(), all.waits],
    })
}

pub fn html(profile: &CpuProfile, out: &mut dyn Write) -> io::Result<()> {
    write_head("waitscope cpu", STYLE, SCRIPT, out)?;
    out.write_all(BODY.as_bytes())?;
    write_data(&page(profile), SCRIPT, out)
}
