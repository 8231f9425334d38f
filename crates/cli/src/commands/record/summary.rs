//! What `record` says when it ends.

use std::path::Path;

use waitscope_model::{Nanos, SECOND};
use waitscope_recorder::{Ending, Summary};
use waitscope_render::printable;

use crate::{exit::shell_word, output::Output};

fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / SECOND as f64
}

pub fn as_text(summary: &Summary, output: &Output) -> String {
    if summary.duration == 0 {
        return "Nothing was recorded.".to_owned();
    }
    let mut text = format!(
        "Recorded {:.1} s at a cost of {:.2}% of the machine (probes {:.3} s, recorder {:.3} s). Events lost: {}.",
        seconds(summary.duration),
        summary.cost_percent(),
        seconds(summary.probe_time),
        seconds(summary.recorder_time),
        summary.lost_events,
    );
    if let Output::File(path) = output {
        text +=
            &format!("\nRead it with: waitscope report {}", shell_word(&printable(&path.to_string_lossy())));
    }
    text
}

pub fn as_json(summary: &Summary, path: &Path) -> String {
    let summary = serde_json::json!({
        "schema": 1,
        "file": path.to_string_lossy(),
        "duration_s": seconds(summary.duration),
        "complete": summary.ending == Ending::Done,
        "cost": {
            "cpu_s": seconds(summary.probe_time + summary.recorder_time),
            "probe_s": seconds(summary.probe_time),
            "recorder_s": seconds(summary.recorder_time),
            "machine_percent": summary.cost_percent(),
            "lost_events": summary.lost_events,
        },
    });
    format!("{summary:#}")
}
