//! A profile of stacks for a terminal.

mod functions;
mod owners;

use std::io::{self, Write};

use anstyle::Style;
use serde::Serialize;
use serde_json::{Value, json};
use waitscope_analysis::cpu::CpuProfile;

use super::{columns, words};
use crate::columns::Column;
use crate::text::layout::wrap;
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use crate::text::table::Table;
use crate::units::{plural, share};
use crate::{header, printable};

const MOST_LINES: usize = 8;
/// A smaller layer is not worth lines for its parts.
const OPENED_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct TextOptions {
    pub color: bool,
    /// How many lines a list has.
    pub top: usize,
    pub width: usize,
}

struct Writer<'a> {
    screen: Screen<'a>,
    profile: &'a CpuProfile,
    top: usize,
    width: usize,
}

pub fn text(profile: &CpuProfile, options: &TextOptions, out: &mut dyn Write) -> io::Result<()> {
    let TextOptions { color, top, width } = *options;
    let mut writer = Writer { screen: Screen::new(out, color), profile, top, width };
    writer.opening()?;
    if let Some(function) = &profile.function {
        writer.neighbours(function)?;
    } else if profile.weight > 0.0 {
        if profile.off_cpu {
            writer.waits()?;
        }
        writer.layers()?;
        writer.functions()?;
        writer.statements()?;
        if !profile.off_cpu {
            writer.waits()?;
        }
        writer.sessions()?;
    }
    writer.other_work()?;
    writer.screen.blank()?;
    words::notes(profile).iter().try_for_each(|note| writer.paragraph(0, FAINT, note))
}

impl Writer<'_> {
    fn paragraph(&mut self, indent: usize, style: Style, text: &str) -> io::Result<()> {
        self.excerpt(indent, style, text, MOST_LINES)
    }

    fn excerpt(&mut self, indent: usize, style: Style, text: &str, most_lines: usize) -> io::Result<()> {
        let lines = wrap(&printable(text), self.width - indent, most_lines);
        lines.into_iter().try_for_each(|line| self.screen.line(indent, vec![(style, line)]))
    }

    fn heading(&mut self, title: &str) -> io::Result<()> {
        self.screen.blank()?;
        self.paragraph(0, BOLD, title)
    }

    /// Its times are marked as estimates, and its bar has the colour of its state.
    fn item(&self, entry: &impl Serialize) -> Value {
        let mut item = json!(entry);
        item["estimated"] = json!(true);
        item["kind"] = json!(if self.profile.off_cpu { "read" } else { "cpu" });
        item
    }

    /// Writes its title and its header.
    fn begin_table(&mut self, title: &str, columns: &[Column], items: &[Value]) -> io::Result<Table> {
        let table = Table::fit(columns, items.iter(), self.width - 2);
        self.heading(title)?;
        self.screen.header(2, &table)?;
        Ok(table)
    }

    fn table(&mut self, title: &str, columns: &[Column], items: &[Value]) -> io::Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let table = self.begin_table(title, columns, items)?;
        let style = |item: &Value| if item["is_part"] == true { FAINT } else { PLAIN };
        items.iter().try_for_each(|item| self.screen.item(2, &table, item, style(item)))
    }

    /// Says what lies beyond the top of a list, given all of its shares.
    fn rest(&mut self, noun: &str, shares: impl Iterator<Item = f64>) -> io::Result<()> {
        let rest: Vec<_> = shares.skip(self.top).collect();
        if rest.is_empty() {
            return Ok(());
        }
        let line = format!(
            "… and {} with {}",
            plural(rest.len(), &format!("more {noun}")),
            share(rest.iter().sum())
        );
        self.paragraph(2, FAINT, &line)
    }

    fn opening(&mut self) -> io::Result<()> {
        let (profile, setting) = (self.profile, &self.profile.setting);
        header::instances(&setting.sources).iter().try_for_each(|line| self.paragraph(0, BOLD, line))?;
        let only = (!setting.filters.is_empty()).then(|| format!("Only {}", setting.filters.join(" ")));
        words::time_range(profile).iter().chain(&only).try_for_each(|line| self.paragraph(0, PLAIN, line))?;
        self.heading(&words::amount(profile))?;
        self.paragraph(0, PLAIN, &words::method(profile))?;
        if !setting.warnings.is_empty() {
            self.screen.blank()?;
        }
        setting
            .warnings
            .iter()
            .try_for_each(|warning| self.paragraph(0, WARNING, &format!("Warning: {warning}")))
    }

    fn layers(&mut self) -> io::Result<()> {
        let mut items = Vec::new();
        for layer in &self.profile.layers {
            items.push(self.item(layer));
            for (position, part) in
                layer.parts.iter().enumerate().filter(|_| layer.figures.share >= OPENED_SHARE)
            {
                let mut item = self.item(part);
                let branch = if position + 1 == layer.parts.len() { '└' } else { '├' };
                item["name"] = json!(format!("{branch} {}", part.name));
                item["is_part"] = json!(true);
                items.push(item);
            }
        }
        self.table("Layers", columns::LAYERS, &items)
    }
}
