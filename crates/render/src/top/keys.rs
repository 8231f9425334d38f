//! What the keys do.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::page::{Place, Tab};
use super::{Motion, Overlay, Past, Top};

const LENGTHS: [i64; 5] = [1, 5, 15, 60, 300];

pub(super) const HELP: &[(&str, &str)] = &[
    ("1 to 6, Tab", "choose a tab"),
    ("↑ ↓, PgUp PgDn", "choose a row, or on the heat map, a wait or device"),
    ("Enter, Esc", "open the row; go back, or drop the filter"),
    ("s, r", "sort by the next column; reverse the order"),
    ("/", "show only rows with some text"),
    ("Space, p", "pause, or go on"),
    ("← →, [ ]", "step back and forth by a column of the chart, or by ten"),
    ("Home, End", "go to the oldest second, or to the latest"),
    ("+ -", "take figures over more or fewer seconds: 1, 5, 15, 60, 300"),
    ("f", "show all findings, with what to do next, and all warnings"),
    ("w", "write all that is kept to a capture in this folder"),
    ("?, q", "this help; quit"),
    ("", ""),
    ("Active", "sessions doing this, on average; ~ marks an estimate"),
    ("Share", "of DB time, which is the time of sessions inside calls"),
    ("Because of", "the root of the largest cause: Enter shows all causes"),
    ("━ under the chart", "the seconds that the figures are of"),
];

/// What only the program around the screen can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Quit,
    Save,
}

impl Top {
    pub fn press(&mut self, key: KeyEvent, past: &dyn Past) -> Option<Request> {
        self.message = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return matches!(key.code, KeyCode::Char('c' | '\\' | '4')).then_some(Request::Quit);
        }
        // Escape with another key close behind it reads as Alt.
        if key.modifiers.contains(KeyModifiers::ALT) {
            self.press(KeyCode::Esc.into(), past);
        }
        match key.code {
            _ if self.is_typing => self.type_search(key.code),
            _ if self.overlay.is_some() => self.overlay = None,
            KeyCode::Char('q') | KeyCode::F(10) => return Some(Request::Quit),
            KeyCode::Char('w') => return Some(Request::Save),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.overlay = Some(Overlay::Help),
            KeyCode::Char('f') => self.overlay = Some(Overlay::Findings),
            code => {
                self.browse(code);
                self.travel(code, past);
            }
        }
        None
    }

    fn type_search(&mut self, code: KeyCode) {
        self.is_typing = !matches!(code, KeyCode::Enter | KeyCode::Esc);
        let place = self.place();
        match code {
            KeyCode::Char(character) => place.search.push(character),
            KeyCode::Backspace => _ = place.search.pop(),
            KeyCode::Esc => place.search.clear(),
            _ => return,
        }
        (place.row, place.key) = (0, None);
    }

    fn choose_tab(&mut self, position: usize) {
        self.tab = Tab::ALL[position % Tab::ALL.len()];
        self.opened.clear();
    }

    fn move_cursor(&mut self, by: isize) {
        let row = self.place().row.saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
        let key = self.rows.get(row).map(|(key, _)| key.clone());
        let place = self.place();
        (place.row, place.key) = (row, key);
    }

    fn browse(&mut self, code: KeyCode) {
        let (page, columns) = (self.rows_in_view as isize, self.sortable.len());
        match code {
            KeyCode::Char(digit @ '1'..='6') => self.choose_tab(usize::from(digit as u8 - b'1')),
            KeyCode::Tab => self.choose_tab(self.tab as usize + 1),
            KeyCode::BackTab => self.choose_tab(self.tab as usize + Tab::ALL.len() - 1),
            KeyCode::Up | KeyCode::Char('k') => self.move_cursor(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_cursor(1),
            KeyCode::PageUp => self.move_cursor(-page),
            KeyCode::PageDown => self.move_cursor(page),
            KeyCode::Enter => {
                self.move_cursor(0);
                let row = self.place().row;
                let is_new = |target: &_| self.opened.last().is_none_or(|(open, _)| open != target);
                let target = self.rows.get(row).and_then(|(_, target)| target.clone()).filter(is_new);
                self.opened.extend(target.map(|target| (target, Place::default())));
            }
            KeyCode::Esc | KeyCode::Backspace if self.place().search.is_empty() => _ = self.opened.pop(),
            KeyCode::Esc | KeyCode::Backspace => self.place().search.clear(),
            KeyCode::Char('/') | KeyCode::F(4) => self.is_typing = true,
            KeyCode::Char('s' | '>') | KeyCode::F(6) => {
                let place = self.place();
                place.sort =
                    Some(place.sort.map_or(0, |column| column + 1)).filter(|&column| column < columns);
                (place.row, place.key, place.is_reversed) = (0, None, false);
            }
            KeyCode::Char('r' | 'I') => {
                let place = self.place();
                (place.row, place.key, place.is_reversed) = (0, None, !place.is_reversed);
            }
            _ => {}
        }
    }

    fn travel(&mut self, code: KeyCode, past: &dyn Past) {
        let columns = match code {
            KeyCode::Left => -1,
            KeyCode::Right => 1,
            KeyCode::Char('[') => -10,
            KeyCode::Char(']') => 10,
            _ => 0,
        };
        let going = if self.is_live { Motion::Follows } else { Motion::Plays };
        match code {
            _ if columns != 0 => {
                self.step(past, columns * self.zoom());
                self.motion = Motion::Paused;
            }
            KeyCode::Char(' ' | 'p') => {
                self.motion = if self.motion == Motion::Paused { going } else { Motion::Paused }
            }
            KeyCode::Home => (self.end, self.motion) = (None, Motion::Paused),
            KeyCode::End => (self.end, self.motion) = (Some(past.extent().end), going),
            KeyCode::Char('+' | '=') => {
                self.length = LENGTHS.into_iter().find(|&it| it > self.length).unwrap_or(self.length)
            }
            KeyCode::Char('-') => {
                self.length = LENGTHS.into_iter().rfind(|&it| it < self.length).unwrap_or(self.length)
            }
            _ => {}
        }
    }
}
