//! Cuts an HTML report into tables.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use super::{
    figures::Locale,
    table::{Document, MOST_COLUMNS, Row, Table, header_key, single_spaced, title_in},
};

#[derive(Default)]
struct Reader {
    document: Document,
    table: Option<Table>,
    /// Each with whether it is a header.
    cells: Vec<(String, bool)>,
    /// The text outside tables, since the last tag that ends a line.
    line: String,
    title: String,
    /// Inside a list of notes or a link, which are no titles.
    is_aside: bool,
    all_text: String,
}

/// `None` if it is not HTML. A page without the report's tables gives its text, which may quote one.
pub fn read(content: &str) -> Option<Result<Document, String>> {
    ["<table", "<TABLE", "<pre", "<PRE", "<html", "<HTML"].iter().find(|tag| content.contains(**tag))?;
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut reader = Reader::default();
    for token in Tokenizer::new_with_emitter(content, emitter).flatten() {
        match token {
            Token::StartTag(tag) => reader.tag(&tag.name, true, tag.attributes.contains_key(&b"href"[..])),
            Token::EndTag(tag) => reader.tag(&tag.name, false, false),
            Token::String(text) => reader.text(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    // The last row of a page that was cut off may be wrong.
    reader.cells.clear();
    reader.tag(b"table", false, false);
    let Reader { mut document, all_text, .. } = reader;
    document.locale = Locale::of(document.lines.iter().flat_map(|line| line.split(' ')));
    let has_tables =
        document.tables.iter().any(|table| table.starting(&["event", "snap", "statistic"]).is_some());
    Some(if has_tables { Ok(document) } else { Err(all_text) })
}

impl Reader {
    fn text(&mut self, text: &str) {
        self.all_text.push_str(text);
        match (&self.table, self.cells.last_mut()) {
            (Some(_), Some((cell, _))) => cell.push_str(text),
            (None, _) if !self.is_aside => self.line.push_str(text),
            _ => {}
        }
    }

    fn tag(&mut self, name: &[u8], opens: bool, is_link: bool) {
        match name {
            b"td" | b"th" if opens => self.cells.push((String::new(), name == b"th")),
            b"tr" => self.end_row(),
            b"table" => {
                self.end_row();
                self.end_line();
                self.document.tables.extend(self.table.take());
                self.table = opens.then(|| Table { title: self.title.clone(), ..Table::default() });
            }
            b"ul" | b"style" | b"script" | b"title" => self.is_aside = opens,
            b"a" if is_link || !opens => self.is_aside = is_link,
            b"li" if opens => self.is_aside = true,
            b"br" if self.table.is_some() => self.text("\n"),
            b"p" | b"br" | b"div" | b"hr" | b"h1" | b"h2" | b"h3" | b"h4" => {
                self.all_text.extend((opens && name != b"hr").then_some('\n'));
                self.end_line();
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        let line = single_spaced(&std::mem::take(&mut self.line));
        if !line.is_empty() {
            self.title = title_in(&line);
            self.document.lines.push(line);
        }
    }

    fn end_row(&mut self) {
        let cells = std::mem::take(&mut self.cells);
        let Some(table) = self.table.as_mut().filter(|_| !cells.is_empty()) else { return };
        let is_header = table.rows.is_empty()
            && cells.iter().all(|(text, is_header)| *is_header || text.trim().is_empty());
        let cells: Vec<_> =
            cells.into_iter().map(|(text, _)| text.replace('\u{a0}', " ").trim().to_owned()).collect();
        self.document.lines.push(single_spaced(&cells.join(" ")));
        if is_header {
            table.headers =
                cells.iter().filter(|_| cells.len() <= MOST_COLUMNS).map(|cell| header_key(cell)).collect();
        } else {
            table.rows.push(Row { is_cut: cells.last().is_some_and(|cell| cell.ends_with("...")), cells });
        }
    }
}
