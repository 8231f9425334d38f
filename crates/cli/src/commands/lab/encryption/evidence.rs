//! Looking into a table's files, with the code of `waitscope decode` and with a search for its secrets.

use std::{
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use memchr::memmem::Finder;
use waitscope_analysis::lab::encryption::Seen;
use waitscope_import::blocks::{self, Form, Medium, Options};
use waitscope_lab::{
    encryption::{DIGITS, SECRET_PREFIX},
    experiment::{Audience, Product},
};
use waitscope_model::block::{Block, Encryption, Holds, Section};

pub fn examine(files: &[PathBuf], product: Product, audience: &dyn Audience) -> Result<Seen, String> {
    // Only PostgreSQL's rows are taken apart in every kind of table.
    let counts_rows = product == Product::Postgres;
    let options = Options {
        form: Some(Form::Raw),
        medium: Some(Medium::Disk),
        blocks: counts_rows.then_some(0..=u64::MAX),
        only_checks: !counts_rows,
        ..Options::default()
    };
    let mut seen = Seen { decoded_rows: counts_rows.then_some(0), ..Seen::default() };
    for file in files {
        let mut take = |block| {
            note(&block, &mut seen);
            if audience.wants_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let name = file.display();
        blocks::read(file, &options, &mut take).map_err(|error| format!("cannot decode {name}: {error}"))?;
        seen.plaintexts += secrets_in(file).map_err(|error| format!("cannot read {name}: {error}"))?;
    }
    audience.check().map(|()| seen).map_err(|error| error.to_string())
}

fn note(Block { check, sections, .. }: &Block, seen: &mut Seen) {
    match (check.holds, check.encryption.state) {
        (Holds::Data, Encryption::Encrypted) => seen.encrypted_blocks += 1,
        (Holds::Data, state) if state != Encryption::Empty => seen.other_blocks += 1,
        _ => {}
    }
    for section in sections.iter().flatten() {
        if let (Section::List("tuples", tuples), Some(rows)) = (section, &mut seen.decoded_rows) {
            *rows += tuples.len() as u64;
        }
    }
}

fn secrets_in(path: &Path) -> io::Result<u64> {
    // A whole number of blocks of any size, so that no secret lies across two pieces.
    const PIECE: u64 = 1 << 20;
    let (file, prefix) = (File::open(path)?, Finder::new(SECRET_PREFIX));
    let (mut piece, mut found) = (Vec::new(), 0);
    while (&file).take(PIECE).read_to_end(&mut piece)? > 0 {
        let digits = |at: usize| piece.get(at + SECRET_PREFIX.len()..)?.get(..DIGITS);
        found += prefix
            .find_iter(&piece)
            .filter_map(digits)
            .filter(|it| it.iter().all(u8::is_ascii_digit))
            .count();
        piece.clear();
    }
    Ok(found as u64)
}
