//! The top functions, and one function's callers and callees.

use std::io;

use serde_json::{Value, json};
use waitscope_analysis::cpu::{FunctionShare, Neighbour, Neighbours};
use waitscope_model::Frame;

use super::{Writer, columns};
use crate::text::screen::{FAINT, PLAIN};
use crate::units::{seconds, share};

/// A function with this much of the whole, and hardly any time of its own, only leads to the others.
const TRUNK_SHARE: f64 = 0.95;
const TRUNK_SELF_SHARE: f64 = 0.01;
const MOST_FRAMES_OF_PATH: usize = 24;

fn total(known: Option<f64>, least: f64) -> String {
    known.map_or_else(|| format!("≥{}", share(least)), share)
}

/// Innermost first, as far as it is worth reading.
pub(super) fn way(stack: &[String], most: usize) -> String {
    let shown: Vec<_> = stack.iter().rev().take(most).map(String::as_str).collect();
    shown.join(" ← ") + if stack.len() > most { " ← …" } else { "" }
}

impl Writer<'_> {
    fn function_item(&self, function: &FunctionShare, layer: Option<String>) -> Value {
        let mut item = json!(function);
        let has_total = function.total_share.is_some() || self.profile.has_callers;
        item["total"] = json!(has_total.then(|| total(function.total_share, function.least_total_share)));
        item["layer"] = json!(layer);
        item["self_share"] = json!(function.self_share.filter(|_| !self.profile.off_cpu));
        item
    }

    pub(super) fn functions(&mut self) -> io::Result<()> {
        if !self.profile.off_cpu {
            self.functions_by_self()?;
        }
        let has_totals =
            self.profile.has_callers || self.profile.functions.iter().any(|it| it.total_share.is_some());
        if has_totals { self.functions_by_total() } else { Ok(()) }
    }

    fn functions_by_self(&mut self) -> io::Result<()> {
        let all = &self.profile.functions;
        let running = || all.iter().filter(|it| it.self_share > Some(0.0));
        let layer = |function: &FunctionShare| match (function.layer, function.part) {
            // The layer's first word leaves room for names.
            (Some(layer), Some(part)) => Some(format!("{}: {part}", layer.split(" and ").next()?)),
            (layer, _) => layer.map(str::to_owned),
        };
        let items: Vec<_> = running().take(self.top).map(|it| self.function_item(it, layer(it))).collect();
        self.table("Functions by their own time", columns::BY_SELF, &items)?;
        self.rest("function", running().filter_map(|it| it.self_share))
    }

    fn functions_by_total(&mut self) -> io::Result<()> {
        let off_cpu = self.profile.off_cpu;
        // Two names stand for many functions, and every sleep ends in the same few of the kernel's.
        let is_telling = |it: &&FunctionShare| {
            let ends_every_sleep = off_cpu && it.module.as_deref() == Some(Frame::KERNEL);
            !(ends_every_sleep || [Frame::HIDDEN, Frame::UNKNOWN].contains(&&it.name[..]))
        };
        let mut by_total: Vec<_> = self.profile.functions.iter().filter(is_telling).collect();
        by_total.sort_by(|a, b| b.least_total_share.total_cmp(&a.least_total_share));
        let is_trunk = |it: &&FunctionShare| {
            it.least_total_share >= TRUNK_SHARE && it.self_share.is_none_or(|own| own < TRUNK_SELF_SHARE)
        };
        let (trunk, others): (Vec<_>, Vec<_>) = by_total.into_iter().partition(is_trunk);
        let item = |it: &&FunctionShare| self.function_item(it, it.own_layer.map(str::to_owned));
        let items: Vec<_> = others.iter().take(self.top).map(item).collect();
        let title = if off_cpu {
            "Functions that were waiting, outside the kernel"
        } else {
            "Functions with all that they call"
        };
        self.table(title, columns::BY_TOTAL, &items)?;
        if trunk.is_empty() || items.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = trunk.iter().map(|it| it.name.as_str()).collect();
        self.excerpt(2, FAINT, &format!("Left out, as nearly every stack has them: {}", names.join(", ")), 1)
    }

    pub(super) fn neighbours(&mut self, function: &Neighbours) -> io::Result<()> {
        let time = |time: Option<f64>| {
            time.filter(|&it| it > 0.0).map(|it| format!(" (~{})", seconds(it))).unwrap_or_default()
        };
        let own =
            function.self_share.map(|own| format!("{}{} itself, and ", share(own), time(function.self_s)));
        let all = total(function.total_share, function.least_total_share) + &time(function.total_s);
        self.heading(&function.name)?;
        self.paragraph(2, PLAIN, &format!("{}{all} with all that it calls", own.unwrap_or_default()))?;
        if !self.profile.has_callers {
            return self.paragraph(2, FAINT, "Callers and callees need call chains, as from perf record -g.");
        }
        self.neighbour_table("Called from", "caller", &function.callers)?;
        self.neighbour_table("Calls", "callee", &function.callees)?;
        if function.path.len() > 2 {
            self.heading(&format!("The main way to it: {}", share(function.path_share)))?;
            self.paragraph(2, PLAIN, &way(&function.path, MOST_FRAMES_OF_PATH))?;
        }
        Ok(())
    }

    fn neighbour_table(&mut self, title: &str, noun: &str, all: &[Neighbour]) -> io::Result<()> {
        let item = |neighbour: &Neighbour| {
            let mut item = self.item(neighbour);
            item["name"] = json!(neighbour.name.as_deref().unwrap_or("(the stack begins here)"));
            item
        };
        let items: Vec<_> = all.iter().take(self.top).map(item).collect();
        self.table(title, columns::NEIGHBOURS, &items)?;
        self.rest(noun, all.iter().map(|it| it.share))
    }
}
