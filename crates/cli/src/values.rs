//! What flags take: times, sizes, shares and addresses, each written in one way for all commands.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use jiff::{Span, SpanRelativeTo};
use waitscope_model::Nanos;

/// Seconds, or a span such as `90s`, `5m` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let with_units =
        || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok();
    let parsed =
        text.parse().map_or_else(|_| with_units(), |seconds| Duration::try_from_secs_f64(seconds).ok());
    parsed
        .filter(|parsed| !parsed.is_zero())
        .ok_or_else(|| "give a length of time, such as 10s, 5m or 1h30m".to_owned())
}

/// A bare 100 could be meant as milliseconds or as seconds.
pub fn time_with_unit(text: &str) -> Result<Duration, String> {
    if text.parse::<f64>().is_ok() {
        Err(format!("give it a unit, as in {text}ms or {text}s"))
    } else {
        duration(text)
    }
}

/// As [`time_with_unit`], but 0 takes everything.
pub fn least_time(text: &str) -> Result<Nanos, String> {
    if text.trim_end_matches(char::is_alphabetic).parse() == Ok(0.0) {
        return Ok(0);
    }
    time_with_unit(text).map(|time| time.as_nanos().min(1 << 62) as Nanos)
}

/// As [`duration`], but it may be 0.
pub fn least_seconds(text: &str) -> Result<Duration, String> {
    if text.parse() == Ok(0.0) { Ok(Duration::ZERO) } else { duration(text) }
}

/// Such as `512`, `8k`, `1.5G` or `8 KiB`. Each unit is 1024 of the one before.
pub fn bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit {
        "" | "b" => 0,
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        _ => return None,
    };
    let bytes = number.trim_end().parse::<f64>().ok()? * 2f64.powi(power);
    ((0.0..2f64.powi(53)).contains(&bytes) && (power > 0 || bytes.fract() == 0.0)).then_some(bytes as u64)
}

/// Of a file, a folder or a table.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let size = bytes(text).filter(|size| (1 << 20..=1 << 42).contains(size));
    size.ok_or("give a size from 1M to 4T, with its unit, such as 64M or 2G")
}

/// In bytes, of the probes' buffer for one CPU. A bare number is of KiB.
pub fn buffer_size<const LEAST_KIB: u32>(text: &str) -> Result<u32, String> {
    let size = text.parse::<u32>().ok().map(|kibibytes| u64::from(kibibytes) << 10).or_else(|| bytes(text));
    let size = size.and_then(|size| u32::try_from(size).ok());
    size.filter(|size| (LEAST_KIB << 10..=256 << 20).contains(size))
        .ok_or_else(|| format!("give a size from {LEAST_KIB}k to 256M"))
}

pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number| *number > 0.0 && *number <= 100.0);
    number.ok_or_else(|| "give a percentage above 0 and up to 100".to_owned())
}

/// To listen on. A port alone is one of 127.0.0.1.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "give a port, or an address and a port, as in 0.0.0.0:8000 or [::]:8000")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_seconds_unless_they_have_units() {
        for (text, seconds) in
            [("10", 10.0), ("0.5", 0.5), ("1.5s", 1.5), ("250ms", 0.25), ("1h30m", 5400.0), ("1d", 86400.0)]
        {
            assert_eq!(duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "0", "0s", "-5", "-5s", "soon", "inf", "nan"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_bytes_unless_they_have_units() {
        assert_eq!(
            ["250", "8k", "8 KiB", "1.5G", "2tb"].map(bytes),
            [250, 8192, 8192, 3 << 29, 2 << 40].map(Some)
        );
        for text in ["", "k", "-1k", "0.5", "8x", "8kbb", "nanM", "inf", "1e3", "99999T"] {
            assert_eq!(bytes(text), None, "{text}");
        }
        assert_eq!(["64", "64k", "2M"].map(buffer_size::<4>), [64 << 10, 64 << 10, 2 << 20].map(Ok));
        assert!(["3", "1G", "4194308"].map(buffer_size::<4>).iter().all(Result::is_err));
    }
}
