//! Each scheme's costs beside its engine's baseline, what the files show, and the verdicts.

use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::{
    estimate::Estimate,
    lab::{
        LabFile,
        encryption::{Cache, Claim, Cost, EncryptionReport, Finding, Scheme, Step, Verdict},
    },
};

use super::chart::chart;
use crate::columns::{Column, Unit, column};
use crate::sheets::{counted, sheet};
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use crate::text::sheets;
use crate::units::{seconds, three_digits};

/// A share of fewer samples says too little to be shown.
const FEWEST_SAMPLES: u64 = 20;
const SCHEME: Column = column("scheme", "Scheme", Unit::Text, "What is encrypted, and how");
const COSTS: &[Column] = &[
    column("work", "Step", Unit::Text, "What was done"),
    SCHEME,
    column("elapsed_s.value", "Elapsed", Unit::Seconds, "The mean of the runs"),
    column("elapsed_times", "Against none", Unit::Figure, "Where CPU time is unknown"),
    column("cpu_s.value", "CPU", Unit::Seconds, "Of all the server's processes"),
    column("cpu_times", "CPU against none", Unit::Figure, "CPU time, with its 95% confidence interval"),
    column("cipher", "Cipher", Unit::Figure, "Its share of the CPU time, from samples"),
    column("hash", "Hash", Unit::Figure, "Its share of the CPU time, from samples"),
    counted("blocks", "Blocks", "Read into the server's cache, or in a write, written from it"),
];
const ON_DISK: &[Column] = &[
    SCHEME,
    column("bytes", "Size", Unit::Bytes, "Of the table with its indexes"),
    column("growth", "", Unit::Figure, ""),
    column("finding", "Proof", Unit::Text, "Whether the files hide the secrets"),
    column("text", "", Unit::Text, ""),
];

pub fn text(file: &LabFile, report: &EncryptionReport, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    super::header(screen, "What encryption costs", file)?;
    let engines: Vec<_> = report.costs.chunk_by(|a, b| a.engine == b.engine).collect();
    engines.iter().try_for_each(|costs| table(screen, costs))?;
    screen.blank()?;
    let shares = match &report.no_shares_because {
        Some(reason) => format!("The shares of cipher and hash are unknown. {reason}"),
        None => format!(
            "Cipher and hash are shares of the CPU time, where it has {FEWEST_SAMPLES} samples or more."
        ),
    };
    screen.paragraph(2, FAINT, &format!("Each of these runs gave the right answer. {shares}"))?;
    engines.iter().try_for_each(|costs| bars(screen, costs))?;
    engines.iter().try_for_each(|costs| on_disk(screen, &costs[0].engine, report))?;
    screen.heading("Does it hold here?")?;
    report.claims.iter().try_for_each(|it| claim(screen, it))?;
    if report.costs.iter().any(|cost| cost.elapsed_s.low.is_some()) {
        screen.paragraph(2, FAINT, "Brackets hold 95% confidence intervals.")?;
    }
    for proof in report.proofs.iter().filter(|proof| proof.finding == Finding::Failed) {
        let (engine, scheme) = (&proof.engine, proof.scheme.name());
        screen.blank()?;
        screen.paragraph(
            0,
            WARNING,
            &format!("The proof failed for {scheme} on {engine}: {}.", proof.text),
        )?;
    }
    Ok(())
}

fn times(ratio: Option<Estimate>) -> Option<String> {
    let Estimate { value, low, high } = ratio?;
    let range =
        low.zip(high).map(|(low, high)| format!(" ({} to {})", three_digits(low), three_digits(high)));
    Some(format!("{}×{}", three_digits(value), range.unwrap_or_default()))
}

fn table(screen: &mut Screen, costs: &[Cost]) -> io::Result<()> {
    let row = |(position, cost): (usize, &Cost)| {
        let share = |share: Option<f64>| {
            let shown =
                share.filter(|_| cost.samples >= Some(FEWEST_SAMPLES) && cost.trial.scheme != Scheme::None);
            shown.map(|share| format!("~{:.0}%", share * 100.0))
        };
        let blocks = if cost.trial.step == Step::Write { cost.blocks_written } else { cost.blocks_read };
        let mut row = json!(cost);
        row["work"] = json!((position == 0).then(|| cost.trial.work()));
        row["elapsed_times"] = json!(times(cost.elapsed_ratio.filter(|_| cost.cpu_s.is_none())));
        row["cpu_times"] = json!(times(cost.cpu_ratio));
        row["cipher"] = json!(share(cost.cipher_share));
        row["hash"] = json!(share(cost.hash_share.filter(|&share| share > 0.0)));
        row["blocks"] = json!(blocks.map(f64::round));
        row
    };
    let steps = costs.chunk_by(|a, b| a.trial.work() == b.trial.work());
    let rows = steps.flat_map(|costs| costs.iter().enumerate().map(row));
    sheet(&costs[0].engine, COSTS, rows).iter().try_for_each(|it| sheets::section(screen, it))
}

/// Of the aggregate, which reads every block and touches every value.
fn bars(screen: &mut Screen, costs: &[Cost]) -> io::Result<()> {
    let has_tablespace = costs.iter().any(|cost| cost.trial.scheme == Scheme::Tablespace);
    let is_shown = |cost: &&Cost| {
        cost.trial.step == Step::Aggregate && (has_tablespace || cost.trial.cache == Some(Cache::Cached))
    };
    let bar = |cost: &Cost| {
        let cache = cost.trial.cache.map_or("", Cache::name);
        (format!("{cache}, {}", cost.trial.scheme.name()), cost.cpu_s.unwrap_or(cost.elapsed_s))
    };
    let bars: Vec<_> = costs.iter().filter(is_shown).map(bar).collect();
    let clock = if costs[0].cpu_s.is_some() { "CPU" } else { "elapsed" };
    chart(screen, &format!("{}: the aggregate's {clock} time", costs[0].engine), &bars, seconds)
}

fn on_disk(screen: &mut Screen, engine: &str, report: &EncryptionReport) -> io::Result<()> {
    let row = |scheme: Scheme| -> Option<Value> {
        let size = report.sizes.iter().find(|size| size.engine == engine && size.scheme == scheme)?;
        let proof = report.proofs.iter().find(|proof| proof.engine == engine && proof.scheme == scheme);
        let finding = match proof.map_or(Finding::NotChecked, |proof| proof.finding) {
            Finding::Control => "control",
            Finding::Proven => "encrypted",
            Finding::Failed => "FAILED",
            Finding::NotChecked => "not checked",
        };
        Some(json!({
            "scheme": scheme,
            "bytes": size.bytes,
            "growth": size.ratio.map(|ratio| format!("{:+.0}%", (ratio - 1.0) * 100.0)),
            "finding": finding,
            "text": proof.map(|proof| &proof.text),
        }))
    };
    let rows = Scheme::all().filter_map(row);
    sheet(format!("{engine}: on disk"), ON_DISK, rows).iter().try_for_each(|it| sheets::section(screen, it))
}

fn claim(screen: &mut Screen, Claim { claim, engine, verdict, text, .. }: &Claim) -> io::Result<()> {
    let style = match verdict {
        Verdict::Holds | Verdict::DoesNotHold => BOLD,
        Verdict::TooNoisy => WARNING,
        Verdict::NotMeasured => FAINT,
    };
    let place = engine.as_ref().map(|engine| format!(" on {engine}")).unwrap_or_default();
    screen.paragraph(2, style, &format!("{claim}: {}{place}.", verdict.words()))?;
    let remedy = if *verdict == Verdict::TooNoisy { " Raise --repeats or --rows." } else { "" };
    screen.paragraph(
        4,
        if *verdict == Verdict::NotMeasured { FAINT } else { PLAIN },
        &format!("{text}{remedy}"),
    )
}
