//! The columns of the text tables that matter most. A header runs over several lines, which a paste
//! may shift against each other, so these are told by the last line alone.

use super::table::header_key;

/// Headers as the HTML form has them, with `|` between.
fn known(title: &str, last_line: &str, columns: usize) -> Option<String> {
    let has = |words: &str| last_line.contains(words);
    let is_of_events = last_line.starts_with("event") && !has("<") && (has("time(s") || has("(s)"));
    let sql_order = title.strip_prefix("SQL ordered by ").map(str::to_lowercase);
    let first = [
        ("elapsed", "elapsed"),
        ("cpu", "cputime"),
        ("user i/o", "useri/otime"),
        ("gets", "buffergets"),
        ("reads", "physicalreads"),
        ("executions", "executions"),
    ]
    .into_iter()
    .find_map(|(order, header)| sql_order.as_ref()?.starts_with(order).then_some(header));
    let (has_shares, is_statspack) = (last_line.ends_with("%cpu%iosqlid"), last_line.ends_with("hashvalue"));
    Some(match (first, columns) {
        (None, 6 | 7) if is_of_events && has("/txn") => {
            "event|waits|%timeouts|time(s)|avgwait|/txn|%dbtime".to_owned()
        }
        (None, 4 | 5) if is_of_events && !has("(ms)") => "event|waits|time(s)|%dbtime|class".to_owned(),
        (None, 5 | 6) if is_of_events => "event|waits|time(s)|avgwait|%dbtime|class".to_owned(),
        (None, 2..=4) if last_line.starts_with("statistic") && has("time(s)") => {
            "statisticname|time(s)|%|%".to_owned()
        }
        (Some("elapsed"), 7) if has_shares => "elapsed|executions|perexec|%total|%cpu|%io|sqlid".to_owned(),
        (Some("executions"), 7) if has_shares => {
            "executions|rowsprocessed|perexec|elapsed|%cpu|%io|sqlid".to_owned()
        }
        (Some(first), 8) if has_shares => format!("{first}|executions|perexec|%total|elapsed|%cpu|%io|sqlid"),
        (Some("elapsed"), 7) if is_statspack => {
            "elapsed|executions|perexec|%total|cputime|physicalreads|hashvalue".to_owned()
        }
        (Some("cputime"), 7) if is_statspack => {
            "cputime|executions|perexec|%total|elapsed|buffergets|hashvalue".to_owned()
        }
        (Some(first @ ("buffergets" | "physicalreads")), 7) if is_statspack => {
            format!("{first}|executions|perexec|%total|cputime|elapsed|hashvalue")
        }
        (Some("executions"), 6) if is_statspack => {
            "executions|rowsprocessed|perexec|perexec|perexec|hashvalue".to_owned()
        }
        _ => return None,
    })
}

pub fn headers(title: &str, last_line: &str, columns: usize) -> Option<Vec<String>> {
    if title.starts_with("Tablespace IO") {
        // Its columns differ between versions, but each has one word in this line.
        let words: Vec<_> = last_line.split_whitespace().map(header_key).collect();
        return (words.len() == columns).then_some(words);
    }
    Some(known(title, &header_key(last_line), columns)?.split('|').take(columns).map(str::to_owned).collect())
}

/// Of a histogram, whose bounds double, so that one that a web page swallowed can be restored.
pub fn histogram_headers(last_line: &str, columns: usize) -> Option<Vec<String>> {
    let bounds: Vec<_> =
        last_line.split_whitespace().skip_while(|word| !word.starts_with('<')).map(header_key).collect();
    let (open, closed) = bounds.split_last().filter(|_| last_line.trim_start().starts_with("Event"))?;
    let missing = columns.checked_sub(bounds.len() + 2).filter(|&missing| missing <= 1)?;
    let waits = if last_line.contains(" to ") || last_line.contains(" - ") { "somewaits" } else { "waits" };
    let names = ["event", waits].into_iter().chain(closed.iter().map(String::as_str));
    Some(names.chain(std::iter::repeat_n("<", missing)).chain([&open[..]]).map(str::to_owned).collect())
}
