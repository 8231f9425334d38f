//! The screen of `top`, at any size and after any keys.

use std::ops::Range;

use proptest::prelude::*;
use ratatui::{Terminal, backend::TestBackend, crossterm::event::KeyCode};
use waitscope_analysis::Filter;
use waitscope_format::History;
use waitscope_model::Record;
use waitscope_render::top::{Past, Top};

use crate::scenes;

struct Replay(History);

impl Past for Replay {
    fn extent(&self) -> Range<i64> {
        self.0.extent()
    }

    fn seconds(&self, range: Range<i64>) -> Vec<(i64, u64)> {
        self.0.seconds(range).collect()
    }

    fn replay(&self, range: Range<i64>, take: &mut dyn FnMut(&Record)) {
        self.0.replay(range, take);
    }

    fn nearest(&self, _: i64, _: bool) -> Option<i64> {
        None
    }
}

fn key() -> impl Strategy<Value = KeyCode> {
    use KeyCode::*;
    let named = [Enter, Enter, Enter, Down, Down, Up, Esc, PageDown, Left, Right, Home, End, Tab];
    prop::sample::select(named.into_iter().chain("123456sr/[]+- ?f".chars().map(Char)).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]
    #[test]
    fn nothing_on_it_can_act_on_the_terminal(
        is_hostile: bool, color: bool, steps in prop::collection::vec((key(), 1..160u16, 1..60u16), 1..40)
    ) {
        let recording = if is_hostile { scenes::foreign(scenes::HOSTILE, i64::MAX / 8) } else { scenes::shop() };
        let (mut past, mut top) = (Replay(History::default()), Top::new(Filter::default(), 5, false, color));
        recording.records.into_iter().for_each(|record| past.0.add(record).unwrap());
        for (key, width, height) in steps {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            top.press(key.into(), &past);
            terminal.draw(|frame| top.draw(frame, &past)).unwrap();
            let shown: String = terminal.backend().buffer().content.iter().map(|cell| cell.symbol()).collect();
            prop_assert!(!shown.contains(|it: char| it.is_control() || it == '\u{202e}'), "{shown:?}");
            prop_assert!(width < 80 || height < 12 || shown.contains("any key") || shown.contains("active sess"), "{shown}");
        }
    }
}
