//! Figures as people read them: three digits and a unit. The page's `format.js` does the same.

pub fn three_digits(value: f64) -> String {
    let decimals = match value.abs() {
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

pub fn seconds(value: f64) -> String {
    let (size, unit) = match value.abs() {
        0.0 => return "0 s".into(),
        ..999.5e-9 => return format!("{:.0} ns", value * 1e9),
        ..999.5e-6 => (1e-6, "µs"),
        ..0.9995 => (1e-3, "ms"),
        ..600.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        ..3_598_200.0 => (3600.0, "h"),
        _ => (86400.0, "d"),
    };
    format!("{} {unit}", three_digits(value / size))
}

/// Exact up to ten million, since counts get compared with the client's own.
pub fn count(value: f64) -> String {
    match value {
        ..1e3 => format!("{value:.0}"),
        ..1e7 => format!("{},{:03.0}", count((value / 1e3).floor()), value % 1e3),
        _ => scaled(value / 1e6, 1000.0, &["M", "G", "T", "P", "E"]),
    }
}

pub fn bytes(value: f64) -> String {
    match value {
        ..1024.0 => format!("{value:.0} B"),
        _ => scaled(value / 1024.0, 1024.0, &["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]),
    }
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= step - 0.5 && !larger.is_empty() => scaled(value / step, step, larger),
        _ => format!("{} {}", three_digits(value), units[0]),
    }
}

pub fn share(value: f64) -> String {
    if value > 0.0 && value < 0.0005 { "<0.1%".into() } else { format!("{:.1}%", value * 100.0) }
}

/// Such as "1 session" or "2 sessions".
pub fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as f64), if number == 1 { "" } else { "s" })
}

pub fn shortened(text: &str, most_characters: usize) -> String {
    match text.char_indices().nth(most_characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0.0, 5e-9, 0.000_999_6, 0.999_6, 9.996, -0.25, 900.0, 86400.0].map(seconds);
        assert_eq!(times, ["0 s", "5 ns", "1.00 ms", "1.00 s", "10.0 s", "-250 ms", "15.0 min", "24.0 h"]);
        assert_eq!([999.0, 1_002_003.0, 999_999_999.0].map(count), ["999", "1,002,003", "1.00 G"]);
        assert_eq!([1023.0, 8192.0, 1_048_575.0].map(bytes), ["1023 B", "8.00 KiB", "1.00 MiB"]);
        assert_eq!([0.0, 0.0001, 1.0].map(share), ["0.0%", "<0.1%", "100.0%"]);
    }
}
