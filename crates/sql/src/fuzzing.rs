//! The way into this crate's private parsers, for `fuzz/`.

use crate::{
    mariadb::option_files,
    oracle::sqlplus,
    postgresql::{conninfo, password_file, wire},
    url::Settings,
};

/// Whether any parser found something in `bytes`. None opens a file.
pub fn read_every_way(bytes: &[u8]) -> bool {
    let (text, mut options) = (String::from_utf8_lossy(bytes), Settings::new());
    option_files::parse(&text, &mut options, |_, _| {});
    let mut reply = sqlplus::Reply::default();
    text.lines().all(|line| reply.read(line));
    wire::refusal(bytes);
    let found = [
        !options.is_empty(),
        !reply.rows.is_empty(),
        conninfo::section(&text, "shop").is_some(),
        password_file::find(&text, ["db", "5432", "shop", "ann"]).is_some(),
        wire::row(bytes).is_some(),
    ];
    found.contains(&true)
}
