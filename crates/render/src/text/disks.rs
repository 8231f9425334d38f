//! The `disk` view for a terminal, a line at a time.

use std::io::{self, Write};

use serde_json::json;
use waitscope_analysis::RowKind;
use waitscope_analysis::disks::{DeviceReport, DiskLine, Figures, Period, SlowReport, Summary};

use super::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use super::sheets;
use crate::columns::{Column, Unit, column};
use crate::events::time_of_day;
use crate::sheets::{bucket_name, counted, sheet};
use crate::units::{bytes, count, seconds, shortened, three_digits};

const LINES_BETWEEN_HEADERS: usize = 22;
const TITLES: [&str; 11] =
    ["Time", "Device", "Op", "Count", "Per s", "Bytes/s", "Min", "Mean", "p50", "p99", "Max"];

const HISTOGRAM: &[Column] = &[
    column("name", "Latency", Unit::Text, "From a request's issue to its end"),
    counted("count", "Requests", "The number of requests"),
    column("share", "Share", Unit::Share, "Of these requests"),
    column("share", "", Unit::Bar, ""),
];

pub struct DiskText {
    pub color: bool,
    pub histogram: bool,
    pub since_header: Option<usize>,
}

fn row(cells: [&str; 11]) -> String {
    let [time, device, operation, count, rate, throughput, min, mean, p50, p99, max] = cells;
    format!(
        "{time:<8} {device:<8} {operation:<7} {count:>9} {rate:>7} {throughput:>9} {min:>8} {mean:>8} {p50:>8} {p99:>8} {max:>8}"
    )
    .trim_end()
    .to_owned()
}

fn figures(time: &str, device: &str, operation: &str, it: &Figures) -> String {
    let [min, mean, p50, p99, max] = [it.min_s, it.mean_s, it.p50_s, it.p99_s, it.max_s]
        .map(|it| it.map(|it| seconds(it.as_f64())).unwrap_or_default());
    let rate = if it.per_second < 999.5 { three_digits(it.per_second) } else { count(it.per_second.round()) };
    row([
        time,
        device,
        operation,
        &count(it.count as f64),
        &rate,
        &bytes(it.bytes_per_second),
        &min,
        &mean,
        &p50,
        &p99,
        &max,
    ])
}

fn slow(request: &SlowReport) -> String {
    let SlowReport { device, operation, sector, bytes: size, .. } = request;
    let (state, took) = if request.stuck { ("STUCK", "has not ended after") } else { ("SLOW", "took") };
    let range =
        if *size > 0 { format!(" of {} at sector {sector}", bytes(f64::from(*size))) } else { String::new() };
    let process = request
        .program
        .as_ref()
        .zip(request.pid)
        .map(|(program, pid)| format!(", for {program} (pid {pid})"));
    let statement = request.statement.as_ref().map(|text| format!(": {}", shortened(text, 300)));
    format!(
        "{} {state} {device} {}{range} {took} {}{}{}",
        &time_of_day(request.at, request.offset_s)[..12],
        operation.name(),
        seconds(request.seconds.as_f64()),
        process.unwrap_or_default(),
        statement.unwrap_or_default()
    )
}

impl DiskText {
    pub fn write(&mut self, line: &DiskLine, out: &mut dyn Write) -> io::Result<()> {
        let screen =
            &mut Screen { out, color: self.color, showed_estimate: false, counts_only_blocked: false };
        match line {
            DiskLine::Interval(period) => self.interval(screen, period),
            DiskLine::Slow(request) => screen.unwrapped(WARNING, &slow(request)),
            DiskLine::OutOfLine(outlier) => screen.unwrapped(WARNING, &outlier.text),
            DiskLine::Summary(summary) => self.summary(screen, summary),
        }
    }

    fn interval(&mut self, screen: &mut Screen, period: &Period) -> io::Result<()> {
        if self.since_header.is_none_or(|lines| lines >= LINES_BETWEEN_HEADERS) {
            screen.unwrapped(FAINT, &row(TITLES))?;
            self.since_header = Some(0);
        }
        let time = time_of_day(period.to, period.offset_s);
        let lines: usize = period
            .devices
            .iter()
            .map(|device| write_device(screen, &time[..8], device))
            .sum::<io::Result<_>>()?;
        if lines == 0 {
            screen.unwrapped(FAINT, &format!("{} no request ended", &time[..8]))?;
        }
        self.since_header = self.since_header.map(|before| before + lines.max(1));
        Ok(())
    }

    fn summary(
        &self,
        screen: &mut Screen,
        Summary { whole, out_of_line, lost_events }: &Summary,
    ) -> io::Result<()> {
        screen.heading(&format!("All of {}", seconds(whole.duration_s.as_f64())))?;
        if whole.devices.is_empty() {
            screen.paragraph(0, PLAIN, "No request ended that the filters take.")?;
        } else {
            screen.unwrapped(FAINT, &row(TITLES).replacen("Time", "    ", 1))?;
        }
        whole.devices.iter().try_for_each(|device| write_device(screen, "", device).map(drop))?;
        for device in whole.devices.iter().filter(|_| self.histogram) {
            for operation in &device.operations {
                let Figures { histogram, count, .. } = &operation.figures;
                let items = histogram.iter().map(|bucket| {
                    json!({ "name": bucket_name(bucket), "count": bucket.count, "share": bucket.count as f64 / *count as f64, "kind": RowKind::Read })
                });
                let title = format!("{} {}", device.device, operation.operation.name());
                sheet(title, HISTOGRAM, items).iter().try_for_each(|sheet| sheets::section(screen, sheet))?;
            }
        }
        if !out_of_line.is_empty() || *lost_events > 0 {
            screen.blank()?;
        }
        out_of_line.iter().try_for_each(|outlier| screen.paragraph(0, BOLD, &outlier.text))?;
        match lost_events {
            0 => Ok(()),
            lost => screen.paragraph(
                0,
                WARNING,
                &format!("Events that were dropped, so that counts may be too low: {lost}."),
            ),
        }
    }
}

/// Gives the number of lines.
fn write_device(screen: &mut Screen, time: &str, report: &DeviceReport) -> io::Result<usize> {
    let each = report.operations.iter().map(|it| (it.operation.name(), &it.figures));
    let lines: Vec<_> = each.chain((report.operations.len() > 1).then_some(("all", &report.all))).collect();
    lines.iter().try_for_each(|(operation, it)| {
        screen.unwrapped(PLAIN, &figures(time, &report.device, operation, it))
    })?;
    Ok(lines.len())
}
