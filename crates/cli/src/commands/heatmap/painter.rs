//! Showing a heat map while it grows, and when it is done.

use std::{
    env,
    io::{self, IsTerminal},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use ratatui::crossterm::terminal;
use waitscope_analysis::{Seconds, heat::HeatMap};
use waitscope_render::heat::{self, Canvas, LatencyMapStream};

use super::arguments::{Format, Scales};
use crate::{
    exit::{Usage, say},
    live::Interrupt,
    output::{Output, Stream},
    view,
};

const PLAIN_WIDTH: usize = 100;
/// What stands to the left and right of the cells.
const MARGINS: usize = 27;
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[K";
const CLEAR_REST: &str = "\x1b[J";

pub struct Painter {
    format: Format,
    output: Output,
    stream: Stream,
    scales: Scales,
    /// Besides those that the map knows of.
    filters: Vec<String>,
    pub warnings: Vec<String>,
    pub shows_frames: bool,
    /// The end of the last column of the latest frame.
    shown_until: Option<Seconds>,
    records: LatencyMapStream,
}

impl Painter {
    pub fn new(format: Format, output: Output, scales: Scales, filters: Vec<String>) -> Self {
        let shows_frames = format == Format::Text && output == Output::Standard && view::has_screen();
        let (stream, (warnings, shown_until, records)) = (Stream::new(output.clone()), Default::default());
        Self { format, output, stream, scales, filters, warnings, shows_frames, shown_until, records }
    }

    pub fn is_closed(&self) -> bool {
        self.stream.is_closed
    }

    fn complete(&self, map: &mut HeatMap) {
        map.filters.extend(self.filters.iter().cloned());
        map.warnings.extend(self.warnings.iter().cloned());
    }

    fn canvas(&self, map: &HeatMap) -> Canvas {
        let size = terminal::size()
            .ok()
            .filter(|size| size.0 > 0 && self.output == Output::Standard && io::stdout().is_terminal());
        let asked = || {
            self.scales
                .columns
                .map(|most| usize::from(most) + MARGINS)
                .or(env::var("COLUMNS").ok()?.parse().ok())
        };
        Canvas {
            // A line that fills the last column would lose its end to the clearing of the rest.
            width: size
                .map(|size| usize::from(size.0) - 1)
                .or_else(asked)
                .unwrap_or(PLAIN_WIDTH)
                .clamp(40, 1 << 16),
            height: size.map(|size| usize::from(size.1).saturating_sub(1)),
            color: view::has_color(&self.output),
            scrolls: false,
            maxima: self.scales.maxima(map),
        }
    }

    fn frame(&mut self, mut map: HeatMap, scrolls: bool) -> Result<()> {
        let is_first =
            self.shown_until.replace(map.columns.last().map_or(Seconds(0), |it| it.to.offset)).is_none();
        self.scales.apply(&mut map);
        let (canvas, mut text) = (Canvas { scrolls, ..self.canvas(&map) }, Vec::new());
        heat::text(&map, canvas, &mut text)?;
        if self.scales.debug_level >= 2 {
            return self.stream.send(&text);
        }
        // What was on the screen scrolls away, and is not lost.
        let room = "\n".repeat(canvas.height.filter(|_| is_first).unwrap_or(0));
        let lines = String::from_utf8_lossy(&text).replace('\n', &format!("{CLEAR_LINE}\n"));
        self.stream.send(format!("{room}{HOME}{lines}{CLEAR_REST}").as_bytes())
    }

    /// Shows each new column by itself, if the user asked for that.
    fn play(&mut self, map: &HeatMap, interrupt: &Interrupt) -> Result<()> {
        let Some(delay) = self.scales.screen_delay.filter(|delay| self.shows_frames && !delay.is_zero())
        else {
            return Ok(());
        };
        let shown = map.columns.partition_point(|column| Some(column.to.offset) <= self.shown_until);
        for end in (shown + 1..map.columns.len()).take_while(|_| !interrupt.came()) {
            let started = Instant::now();
            self.frame(HeatMap { columns: map.columns[..end].to_vec(), ..map.clone() }, true)?;
            while started.elapsed() < delay && !interrupt.came() {
                sleep(delay.saturating_sub(started.elapsed()).min(Duration::from_millis(100)));
            }
        }
        Ok(())
    }

    fn send_records(&mut self, map: &HeatMap, is_last: bool) -> Result<()> {
        if !map.is_timed() {
            return Err(Usage("PyLatencyMap's records need times, which not every histogram of the input has. Give --interval".to_owned()).into());
        }
        let records = self.records.advance(map, is_last);
        if records.is_empty() { Ok(()) } else { self.stream.send(records.as_bytes()) }
    }

    pub fn progress(&mut self, mut map: HeatMap, interrupt: &Interrupt) -> Result<()> {
        self.complete(&mut map);
        if self.format == Format::Latencymap {
            self.send_records(&map, false)
        } else if self.shows_frames && !map.columns.is_empty() {
            self.play(&map, interrupt)?;
            self.frame(map, true)
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self, mut map: HeatMap, interrupt: &Interrupt) -> Result<()> {
        self.complete(&mut map);
        self.play(&map, interrupt)?;
        let warnings = map.warnings.clone();
        if self.format == Format::Latencymap {
            self.send_records(&map, true)?;
        } else {
            if self.shown_until.take().is_some() && self.scales.debug_level < 2 {
                self.stream.send(format!("{HOME}{CLEAR_REST}").as_bytes())?;
            }
            self.scales.apply(&mut map);
            let mut canvas = self.canvas(&map);
            let below: usize = warnings.iter().map(|warning| 1 + (warning.len() + 9) / canvas.width).sum();
            canvas.height = canvas.height.map(|height| height.saturating_sub(below));
            self.output.write(|out| match self.format {
                Format::Svg => heat::svg(&map, canvas.maxima, out),
                Format::Html => heat::html(&map, canvas.maxima, out),
                Format::Json => heat::json(&map, out),
                _ => heat::text(&map, canvas, out),
            })?;
        }
        warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
        Ok(())
    }
}
