//! A run's output: kept up to a limit, and read while it grows.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::FileExt,
    path::PathBuf,
    thread,
    time::Duration,
};

use crate::problem::warn;

const CHUNK: usize = 64 << 10;
const PAUSE: Duration = Duration::from_millis(150);
const CUT: &str = "\n[The log has reached the server's --log-limit. Its end follows when the run is over.]\n";

/// Keeps the beginning, and the end with Ansible's recap.
pub fn keep(mut output: impl Read, mut file: File, limit: u64) {
    let end_length = CHUNK.min(limit as usize / 2);
    let mut copy = || {
        // `io::copy` would gather small pieces, and readers want each at once.
        let (mut room, mut end, mut buffer) = (limit as usize - end_length, VecDeque::new(), vec![0; CHUNK]);
        while let length @ 1.. = output.read(&mut buffer)? {
            let (early, late) = buffer[..length].split_at(length.min(room));
            room -= early.len();
            file.write_all(early)?;
            if end.is_empty() && !late.is_empty() {
                file.write_all(CUT.as_bytes())?;
            }
            end.extend(late);
            end.drain(..end.len().saturating_sub(end_length));
        }
        file.write_all(end.make_contiguous())?;
        file.sync_all()
    };
    if let Err(error) = copy() {
        warn(format_args!("cannot write a run's log: {error}"));
        // A playbook must not break off halfway for that.
        let _ = io::copy(&mut output, &mut io::sink());
    }
}

/// The log from `offset`, in pieces, while `goes_on` and then to its end. A piece is empty if there is nothing new.
pub fn follow(
    path: PathBuf,
    mut offset: u64,
    mut goes_on: impl FnMut() -> bool,
) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        // Asked first, so that nothing is written between the last reading and the end.
        let (expects_more, mut piece) = (goes_on(), vec![0; CHUNK]);
        let length = match File::open(&path).and_then(|file| file.read_at(&mut piece, offset)) {
            Ok(length) => length,
            Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
            Err(error) => return Some(Err(error)),
        };
        if length == 0 && expects_more {
            thread::sleep(PAUSE);
        }
        offset += length as u64;
        piece.truncate(length);
        (length > 0 || expects_more).then_some(Ok(piece))
    })
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]
        #[test]
        fn any_output_keeps_its_beginning_and_its_end(output in vec(any::<u8>(), 0..300), limit in 2..200usize) {
            let (file, (first, rest)) = (tempfile::NamedTempFile::new().unwrap(), output.split_at(output.len() / 3));
            keep(first.chain(rest), file.reopen().unwrap(), limit as u64);
            let (early, late) = output.split_at(output.len().min(limit - limit / 2));
            let cut = if late.is_empty() { "" } else { CUT };
            let kept: Vec<u8> = follow(file.path().into(), 0, || false).flat_map(Result::unwrap).collect();
            prop_assert_eq!(kept, [early, cut.as_bytes(), &late[late.len().saturating_sub(limit / 2)..]].concat());
        }
    }
}
