//! The bounds on the metrics' labels. The live tests compare their figures with a report's.

use waitscope_analysis::metrics::Metrics;
use waitscope_model::State::Blocked;
use waitscope_model::Work::Call;
use waitscope_model::{Metric, Subject, WaitKind};

use crate::recording::*;

#[test]
fn ever_new_names_make_a_bounded_number_of_series_and_lose_no_time() {
    let mut it = Recording::new(live_source());
    it.session(session(1, "ann", "billing"));
    for id in 1..=4000 {
        (it.second(id.into()).statement(statement(id, "SELECT secret")))
            .label(id, "IO", &format!("a \"name\"\n{id}"), WaitKind::Read)
            .time(key(Call, subject(1, id, id), Blocked), 250)
            .counter(Subject::default(), Metric::RecorderNanos, 1);
    }
    let (first_hour, rest) = it.records.split_at(2 + 4 * 3000);
    let mut metrics = Metrics::default();
    let mut text_after = |records: &[_]| {
        records.iter().for_each(|record| metrics.add(record));
        waitscope_render::metrics(&metrics.totals, true)
    };
    let values = |text: &str, name| -> Vec<f64> {
        let own = text.lines().filter(|line| line.starts_with(&format!("waitscope_{name}_seconds_total")));
        own.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
    };
    let text = text_after(first_hour);
    for (name, series) in [("db_time", 201), ("statement", 101)] {
        assert_eq!((values(&text, name).len(), values(&text, name).iter().sum()), (series, 750.0), "{name}");
    }
    assert!(text.contains(r#"event="a \"name\"\\n1""#), "{text}");
    assert!(["secret", "ann", "billing"].iter().all(|private| !text.contains(private)));

    // After an hour, the first statements give their places to newer ones.
    let id = |id| waitscope_analysis::statement_id(statement(id, "").fingerprint);
    let later = text_after(rest);
    assert!(text.contains(&id(1)) && !later.contains(&id(1)) && later.contains(&id(3650)));
    assert_eq!(values(&later, "statement").len(), 101);
}
