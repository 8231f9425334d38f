//! Whoever can run SQL chooses its text, which must not act on the terminal or the page.

use waitscope_model::{State, Work};

use crate::inputs::capture;
use crate::program::{Folder, Run};
use crate::recording::*;
use crate::shown::page_data;

const SQL: &str = "SELECT \"\x1b[2J\x07\u{9b}\u{202e}\" /* </script><b id=planted><!-- */";

fn report(flags: &[&str]) -> Run {
    let mut recording = Recording::new(live_source());
    recording.session(session(1, SQL, SQL)).statement(statement(1, SQL));
    recording.time(key(Work::Call, subject(1, 1, 0), State::OnCpu), 100);
    let run = Folder::with("in.wsc", capture(&recording)).run(&[&["report", "in.wsc"], flags].concat());
    for printed in [&run.stdout, &run.stderr] {
        assert!(!printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{printed:?}");
    }
    run
}

#[test]
fn text_spells_out_control_codes() {
    let run = report(&[]);
    assert!(run.result().contains(r#"SELECT "\x1b[2J\x07\x9b\u{202e}" /* </script>"#), "{}", run.stdout);
}

#[test]
fn json_keeps_the_text_exactly() {
    assert_eq!(report(&["--format=json"]).json()["statements"][0]["text"], SQL);
}

#[test]
fn the_page_holds_the_text_only_as_data() {
    let run = report(&["--format=html"]);
    assert!(!run.result().contains("<b id=planted>"));
    assert_eq!(page_data(run.result())["statements"]["entries"][0]["item"]["text"], SQL);
}

#[test]
fn messages_that_quote_the_input_spell_out_control_codes() {
    report(&["--user=guest"]).assert_refused(2, &[r"\x1b[2J"]);
}
