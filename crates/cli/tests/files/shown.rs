//! Reads DB time and its profile back out of each format.

use serde_json::Value;

/// DB time, whose parts are the rows, or one of those rows or their parts.
#[derive(Debug)]
pub struct Figure {
    pub seconds: f64,
    /// How far rounding may have moved it.
    slack: f64,
    parts: Vec<Figure>,
}

impl Figure {
    pub fn agrees_with(&self, seconds: f64) -> bool {
        (self.seconds - seconds).abs() <= self.slack
    }

    /// Whether it is split, and sums to its parts at every depth. Only no time at all needs no rows.
    pub fn adds_up(&self) -> bool {
        let sum: f64 = self.parts.iter().map(|part| part.seconds).sum();
        let slack = self.slack + self.parts.iter().map(|part| part.slack).sum::<f64>();
        (self.seconds - sum).abs() <= slack && self.parts.iter().all(|it| it.parts.is_empty() || it.adds_up())
    }

    pub fn exact(seconds: &Value, parts: &Value) -> Self {
        let parts = parts.as_array().unwrap().iter().map(|it| Self::exact(&it["seconds"], &it["parts"]));
        Self { seconds: seconds.as_f64().unwrap(), slack: NANOSECOND, parts: parts.collect() }
    }
}

const NANOSECOND: f64 = 1e-9;
const UNITS: [(&str, f64); 7] =
    [("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];

pub fn in_json(json: &str) -> Figure {
    let report: Value = serde_json::from_str(json).unwrap();
    Figure::exact(&report["db_time_s"], &report["profile"])
}

pub fn in_html(html: &str) -> Figure {
    let whole = &page_data(html)["whole"];
    Figure::exact(&whole["db_time_s"], &whole["profile"])
}

/// Ends where a browser would end it: at the first closing tag.
pub fn page_data(html: &str) -> Value {
    let (_, rest) = html.split_once(r#"<script type="application/json" id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script").unwrap().0).unwrap()
}

pub fn in_text(text: &str) -> Figure {
    let mut db_time = first_time(text.lines().find(|line| line.starts_with("DB time ")).unwrap());
    let table = text.lines().skip_while(|&line| line != "Where DB time went").skip(2);
    for line in table.take_while(|line| !line.is_empty()) {
        // The table is indented by two columns, and each level of parts by two more.
        let depth = line.chars().position(|it| matches!(it, '├' | '└')).map_or(0, |column| column / 2);
        let parent = (0..depth).fold(&mut db_time, |figure, _| figure.parts.last_mut().unwrap());
        parent.parts.push(first_time(line));
    }
    db_time
}

fn first_time(line: &str) -> Figure {
    let words: Vec<_> = line.split([' ', ':', '~']).collect();
    let time = words.windows(2).find_map(|pair| {
        let (_, unit) = UNITS.iter().find(|(name, _)| *name == pair[1])?;
        let decimals = pair[0].split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let slack = unit * 0.5 / 10f64.powi(decimals as i32) + NANOSECOND;
        Some(Figure { seconds: pair[0].parse::<f64>().ok()? * unit, slack, parts: Vec::new() })
    });
    time.unwrap_or_else(|| panic!("no time in {line:?}"))
}
