//! The throughput that a recording takes, from many short pairs beside pairs with no recording at all.

use anyhow::Result;
use waitscope_analysis::estimate::Estimate;

use crate::{
    Bench,
    load::{Load, SELECT_ONLY, TPC_B},
    meter::Tracer,
};

/// The mean loss in percent, with its 95% confidence interval, from the logarithms of ratios.
fn describe(ratios: &[f64]) -> String {
    let Some(Estimate { value, low: Some(low), high: Some(high) }) = Estimate::mean_of(ratios) else {
        return "too few rounds".to_owned();
    };
    let [loss, least, most] = [value, high, low].map(|it| 100.0 * (1.0 - it.exp()));
    format!("{loss:.1}% ({least:.1}% to {most:.1}%)")
}

pub fn rounds(bench: &Bench) -> usize {
    let rounds = (2 * bench.seconds).max(10);
    println!(
        "{rounds} rounds of three seconds in random order, one of them recorded; 95% confidence intervals."
    );
    rounds
}

/// `rate` measures one second of the load on the server with this `pid`.
pub fn compare(name: &str, rounds: usize, pid: u32, mut rate: impl FnMut() -> Result<f64>) -> Result<()> {
    let (mut recorded, mut control) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        let (mut order, mut rates) = ([0, 1, 2], [0.0; 3]);
        fastrand::shuffle(&mut order);
        for turn in order {
            let _recorder = (turn == 0).then(|| Tracer::record_pid(pid, &[])).transpose()?;
            rates[turn] = rate()?.max(1.0).ln();
        }
        recorded.push(rates[0] - (rates[1] + rates[2]) / 2.0);
        control.push(rates[1] - rates[2]);
    }
    println!("{name}: loss {}; A/A control {}", describe(&recorded), describe(&control));
    Ok(())
}

pub fn loss(bench: &mut Bench) -> Result<()> {
    let rounds = rounds(bench);
    for (name, flags) in [SELECT_ONLY, TPC_B] {
        let load = Load::start(&bench.cluster, bench.clients(), flags)?;
        compare(name, rounds, bench.cluster.pid(), || Ok(load.window(1, &[])?.rate()))?;
    }
    Ok(())
}
