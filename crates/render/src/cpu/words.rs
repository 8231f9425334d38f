//! The sentences that the terminal and the page share.

use waitscope_analysis::cpu::{Clock, CpuProfile, WorkKind};
use waitscope_model::Layer;

use crate::header;
use crate::units::{count, plural, seconds, share};

pub(super) const NO_WAIT: &str = "(no wait event)";

/// With fewer, a share of a half is uncertain by ten points.
const FEW_SAMPLES: u64 = 100;

pub(super) fn time_range(profile: &CpuProfile) -> Option<String> {
    let duration = profile.setting.duration_s?;
    Some(match profile.setting.from.zip(profile.setting.to) {
        Some((from, to)) => header::period(from, to, duration),
        None => format!("Sampled over {}", seconds(duration.as_f64())),
    })
}

/// Such as "On CPU in DB time: ~12.3 s, 1,218 samples".
pub(super) fn amount(profile: &CpuProfile) -> String {
    let state = if profile.off_cpu { "Off CPU" } else { "On CPU" };
    if profile.weight == 0.0 {
        return format!("{state}: no samples");
    }
    let shown: Vec<_> = profile.work.iter().filter(|it| it.is_shown && it.figures.share > 0.0).collect();
    let work = match shown[..] {
        [only] if only.name == WorkKind::Db => " in DB time".to_owned(),
        [] => String::new(),
        _ => format!(" ({})", shown.iter().map(|it| it.name.name()).collect::<Vec<_>>().join(" and ")),
    };
    let events = (profile.sampling.unit == "events").then(|| match &profile.sampling.event {
        Some(event) => format!("~{} {event}", count(profile.weight)),
        None => format!("a count of {}", count(profile.weight)),
    });
    let figures = [
        profile.seconds.map(|time| format!("~{}", seconds(time))).or(events),
        profile.samples.map(|samples| plural(samples as usize, "sample")),
    ];
    let figures: Vec<_> = figures.into_iter().flatten().collect();
    // Another tool's stacks may be of any event.
    let subject = if profile.work.is_empty() && profile.sampling.clock.is_none() { "Stacks" } else { state };
    format!(
        "{subject}{work}: {}",
        if figures.is_empty() { "only shares are known".into() } else { figures.join(", ") }
    )
}

pub(super) fn method(profile: &CpuProfile) -> String {
    let sampling = &profile.sampling;
    let rate = sampling.hertz.map(|hertz| format!(" at {hertz} Hz")).unwrap_or_default();
    let taken = match (&sampling.event, sampling.clock) {
        _ if profile.off_cpu && sampling.sleeps_are_scaled => {
            "Sampled from sleeps, and scaled to each wait event's exact blocked time.".to_owned()
        }
        _ if profile.off_cpu => "Sampled from sleeps.".to_owned(),
        (Some(event), Some(Clock::Pmu)) => format!("Sampled{rate} by the PMU ({event})."),
        (Some(event), Some(Clock::Software)) => format!("Sampled{rate} by the software clock ({event})."),
        (Some(event), None) => format!("Sampled{rate} on the event {event}."),
        (None, _) if profile.setting.sources.len() > 1 => {
            "The inputs name no one event that was sampled.".to_owned()
        }
        (None, _) => "The input does not say what was sampled.".to_owned(),
    };
    let stacks = match profile.whole_stacks {
        _ if profile.weight == 0.0 => String::new(),
        _ if !profile.has_callers => {
            " It has no call chains, so each function's layer is its own, whoever called it.".to_owned()
        }
        Some(whole) => format!(" Whole stacks: {}.", share(whole)),
        None => String::new(),
    };
    taken + &stacks
}

pub(super) fn notes(profile: &CpuProfile) -> Vec<String> {
    let has_hidden = profile.flames.functions.iter().any(|(function, _)| function.is_hidden());
    let is_few = profile.samples.is_some_and(|samples| (1..FEW_SAMPLES).contains(&samples));
    let has = |layer: Layer| profile.layers.iter().any(|it| it.name == layer.name());
    let notes = [
        (true, "Every figure is an estimate from samples."),
        (is_few, "These are few, so shares may be off by ten points or more."),
        (
            has_hidden,
            "[...] is what the input leaves out, as perf does under its threshold, and layers go by the frames that it shows.",
        ),
        (
            !profile.has_callers && has(Layer::Encryption) && has(Layer::BlockChecking),
            "Blocks may be checked because they were decrypted, which only call chains show.",
        ),
    ];
    let sentences: Vec<_> = notes.into_iter().filter(|it| it.0).map(|it| it.1).collect();
    [sentences.join(" ")].into_iter().chain(profile.setting.cost.as_ref().map(header::cost)).collect()
}
