//! Numbers as reports print them: in any locale, and with units that change from row to row.

/// Larger ones are damage, and would overflow as nanoseconds.
const LARGEST: f64 = 1e18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    /// In seconds, if it `is_time`.
    pub value: f64,
    /// What its last digit is worth.
    pub step: f64,
    pub is_time: bool,
}

/// A report mixes the session's marks with fixed ones, so this decides only what a figure does not
/// show itself, as in `1.234`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Locale {
    groups_with_points: bool,
}

const TIME_UNITS: [(&str, f64); 6] =
    [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0)];
const SCALES: [(&str, f64); 5] = [("", 1.0), ("K", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];

/// The decimal mark, if the digits show it: `Some(None)` where they surely have none.
fn evident_mark(digits: &str) -> Option<Option<char>> {
    let Some(at) = digits.rfind(['.', ',']) else { return Some(None) };
    let (before, mark) = (&digits[..at], char::from(digits.as_bytes()[at]));
    if before.contains(mark) {
        return Some(None);
    }
    let could_group = digits.len() - at == 4 && (1..=3).contains(&at) && !before.starts_with('0');
    (!could_group || before.contains(['.', ','])).then_some(Some(mark))
}

/// Whether it is a number, or a cell that stands for one.
pub fn is_figure(word: &str) -> bool {
    word == "N/A" || is_overflow(word) || Locale::default().read(word).is_some()
}

pub fn is_overflow(cell: &str) -> bool {
    cell.starts_with("##")
}

impl Locale {
    pub fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        // For points as the group mark: by figures that have groups, and by those that have decimals.
        let mut votes = [0i64; 2];
        for word in words.filter(|word| Self::default().read(word).is_some()) {
            let digits = word.trim_end_matches(char::is_alphabetic);
            let marks: Vec<_> = digits.matches(['.', ',']).collect();
            match marks[..] {
                [first, _, ..] => votes[0] += if first == "." { 1 } else { -1 },
                [only] if evident_mark(digits).is_some() => votes[1] += if only == "," { 1 } else { -1 },
                _ => {}
            }
        }
        Self { groups_with_points: votes > [0, 0] }
    }

    pub fn read(self, cell: &str) -> Option<Figure> {
        let cell: String = cell.chars().filter(|letter| !matches!(letter, ' ' | '\'')).collect();
        let (digits, unit) =
            cell.split_at(cell.find(|it| !matches!(it, '0'..='9' | '.' | ',')).unwrap_or(cell.len()));
        if !digits.ends_with(|letter: char| letter.is_ascii_digit()) {
            return None;
        }
        let scale_in = |units: &[(&str, f64)]| units.iter().find(|(name, _)| *name == unit).map(|it| it.1);
        let power =
            unit.strip_prefix('E').filter(|it| it.starts_with(['+', '-'])).and_then(|it| it.parse().ok());
        let scale = scale_in(&TIME_UNITS).or(scale_in(&SCALES)).or(power.map(|it| 10f64.powi(it)))?;
        let group_mark = if self.groups_with_points { '.' } else { ',' };
        let doubtful = digits
            .chars()
            .rfind(|it| !it.is_ascii_digit())
            .filter(|&mark| mark != group_mark || !unit.is_empty());
        let (whole, fraction) = evident_mark(digits)
            .unwrap_or(doubtful)
            .and_then(|mark| digits.rsplit_once(mark))
            .unwrap_or((digits, ""));
        // This keeps out versions and addresses.
        if whole.split(['.', ',']).skip(1).any(|group| group.len() != 3) {
            return None;
        }
        let value = format!("0{}.{fraction}0", whole.replace(['.', ','], "")).parse::<f64>().ok()? * scale;
        let step = scale / 10f64.powi(fraction.len() as i32);
        (value < LARGEST).then_some(Figure { value, step, is_time: scale_in(&TIME_UNITS).is_some() })
    }
}

impl Figure {
    /// Of a column in milliseconds, where a cell may have a unit of its own.
    pub fn seconds_or_milliseconds(self) -> f64 {
        if self.is_time { self.value } else { self.value / 1e3 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_and_marks_are_read() {
        let english = Locale::of(["1,234.5", ".4"].into_iter());
        let german = Locale::of(["1.234,5", "0,4"].into_iter());
        let mixed = Locale::of(["1,234,567", "0,4", "26,4K"].into_iter());
        for (locale, cell, value) in [
            (english, "372.31us", 372.31e-6),
            (english, "52.86 s", 52.86),
            (english, "196.9K", 196_900.0),
            (english, "3.51655E+08", 351_655_000.0),
            (english, "4,568", 4568.0),
            (english, ".061", 0.061),
            (german, "4.568", 4568.0),
            (german, "1,47ms", 1.47e-3),
            (german, "1 418 459", 1_418_459.0),
            (german, "6'404.5", 6404.5),
            (mixed, "4,568", 4568.0),
            (mixed, ",6", 0.6),
        ] {
            assert!((locale.read(cell).unwrap().value / value - 1.0).abs() < 1e-12, "{cell}");
        }
        for other in ["", "####", "11.2.0.3.0", "2-way", "1E+999", "10."] {
            assert_eq!(english.read(other), None, "{other}");
        }
    }
}
