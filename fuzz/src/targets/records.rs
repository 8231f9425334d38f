//! The formats that `import` knows, each as far as the view that takes it.

use std::sync::Mutex;

use waitscope_analysis::{
    Filter, Fold,
    cpu::CpuOptions,
    diff::{self, lab_runs},
    functions::Tree,
    heat::{Choice, HeatOptions},
    lab::LabFile,
};
use waitscope_import::{Import, Options, Resolution, Sink, TkprofSummary, Watch};
use waitscope_model::CallEnding;

use super::file_of;

const OPTIONS: Options = Options { resolution: Resolution::Finest, redact: false, many: false };

fn read(input: &[u8], watch: Watch, sink: &mut Sink) -> bool {
    let mut import = Import::new(OPTIONS);
    import.watch = watch;
    import.read(file_of(input).path(), sink).is_ok()
}

/// The report takes longer than the reading, so only inputs of an even length go on to it.
pub fn report(input: &[u8]) -> bool {
    if input.len() % 2 == 1 {
        return read(input, Watch::default(), &mut drop);
    }
    let mut fold = Fold::new(Filter::default(), true);
    read(input, Watch::default(), &mut |record| fold.add(record)) && fold.finish().is_ok()
}

/// A trace has three listeners. Its length chooses one, and most changes alter that.
pub fn trace(input: &[u8]) -> bool {
    match input.len() % 4 {
        0 => {
            let mut import = Import::new(OPTIONS);
            import.tkprof = Some(TkprofSummary::new(true, |_| true));
            import.read(file_of(input).path(), &mut drop).is_ok()
        }
        1 => read(input, Watch { single_waits: true, ..Watch::default() }, &mut drop),
        _ => report(input),
    }
}

pub fn latencies(input: &[u8]) -> bool {
    let options = HeatOptions { choice: Choice::Largest, width: None, most_columns: 100, scrolls: false };
    let mut fold = Fold::for_heat_map(Filter::default(), options);
    let watch = Watch { latency: Some(Default::default()), ..Watch::default() };
    read(input, watch, &mut |record| fold.add(record)) && fold.finish_heat_map(false).is_ok()
}

pub fn stacks(input: &[u8]) -> bool {
    let mut fold = Fold::for_stacks(Filter::default(), CpuOptions::default());
    let watch = Watch { stacks: Some(Default::default()), ..Watch::default() };
    read(input, watch, &mut |record| fold.add(record)) && fold.finish_stacks().is_ok()
}

pub fn calls(input: &[u8]) -> bool {
    let tree = Mutex::new(Tree::new(None));
    let take = |event| tree.lock().map(|mut tree| tree.add(event)).is_ok();
    let is_read = read(input, Watch { calls: Some(&take), ..Watch::default() }, &mut drop);
    let mut tree = tree.into_inner().unwrap();
    tree.end_all(CallEnding::NotSeen);
    tree.take_lines().for_each(drop);
    is_read && !tree.sums().is_empty()
}

pub fn lab(input: &[u8]) -> bool {
    let Ok(file) = serde_json::from_slice::<LabFile>(input) else { return false };
    let runs = lab_runs("lab", &file);
    let side = Vec::from_iter(&runs);
    diff::compare(&side, &side, diff::Options::default()).is_ok()
}
