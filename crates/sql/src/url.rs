//! A database URL, as the settings that it stands for.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

pub type Settings = BTreeMap<String, String>;

/// Takes what follows `://`. Several hosts and ports become lists with commas, as libpq has them.
pub fn settings(url: &str) -> Option<Settings> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = path.split_once('/').unwrap_or((path, ""));
    let (login, places) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = places.split(',').map(host_and_port).collect::<Option<_>>()?;
    // An @ this late ends a password with a / in it, of which no piece may pass for a name.
    if database.contains('@') {
        return None;
    }
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts =
        [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let given = parts.into_iter().filter(|(_, value)| !value.trim_matches(',').is_empty());
    let options =
        query.split('&').filter(|it| !it.is_empty()).map(|it| it.split_once('=').unwrap_or((it, "")));
    let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    given.chain(options).map(|(name, value)| decoded(name).zip(decoded(value))).collect()
}

fn host_and_port(place: &str) -> Option<(&str, &str)> {
    let (host, port) = match place.strip_prefix('[') {
        Some(rest) => rest.split_once(']').map(|(host, port)| (host, port.trim_start_matches(':')))?,
        None => place.split_once(':').unwrap_or((place, "")),
    };
    (port.is_empty() || port.parse::<u16>().is_ok()).then_some((host, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_decoded_and_options_come_last() {
        let found = settings("a%40b:p@ss@[::1]:7000,%2Frun/shop?user=c&ssl").unwrap();
        let found: Vec<_> = found.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(found, ["dbname=shop", "host=::1,/run", "password=p@ss", "port=7000,", "ssl=", "user=c"]);
        assert_eq!(settings(""), Some(Settings::new()));
        assert_eq!([settings("ann:12/34@host"), settings("ann:se?cret@host")], [None, None]);
    }
}
