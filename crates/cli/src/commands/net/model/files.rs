//! Tells packet captures from other inputs by their content, and gives each kind to its reader.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::AsFd,
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Result, anyhow};
use waitscope_analysis::{
    Filter,
    net::model::{Model, Question},
};
use waitscope_import::{Cause, Error};
use waitscope_net::packets::{Options, is_capture};

use super::refusal;
use crate::{commands::net::packets, exit::Usage, inputs::Inputs};

/// Of a pipe. It holds the first block of any compressed stream.
const MOST_KEPT: u64 = 4 << 20;

pub fn model(
    mut paths: Vec<PathBuf>,
    filter: Filter,
    options: Options,
    question: &Question,
) -> Result<Model> {
    // This refuses a terminal, before anything waits on it.
    Inputs::find(&paths)?;
    let mut kinds: Vec<_> = paths.iter().filter_map(|path| file_has_packets(path)).collect();
    if kinds.is_empty() {
        kinds.extend(pipe_has_packets(&mut paths)?);
    }
    let has_options = !options.ports.is_empty() || options.taken_at.is_some();
    let mistake = match (kinds.contains(&true), filter.arguments().first()) {
        (true, _) if kinds.contains(&false) => {
            "packet captures cannot be added to other inputs. Name one kind at a time".to_owned()
        }
        (true, Some(flag)) => {
            format!("{flag} cannot be used on a packet capture. Choose with --address or --port")
        }
        (true, None) => {
            return Model::of_packets(&packets::read(&paths, options, &mut |_| true)?, question)
                .map_err(refusal);
        }
        (false, _) if has_options && !kinds.is_empty() => {
            "--port and --taken-at are only for packet captures. Leave them out".to_owned()
        }
        (false, _) => return of_records(&paths, filter, question),
    };
    Err(Usage(mistake).into())
}

fn of_records(paths: &[PathBuf], mut filter: Filter, question: &Question) -> Result<Model> {
    let mut inputs = Inputs::within(paths, &mut filter)?;
    let report = inputs.report(filter, false, false).map_err(offering_packets)?;
    let mut model = Model::of_report(&report, question).map_err(refusal)?;
    model.warnings.extend(inputs.warnings);
    Ok(model)
}

fn offering_packets(error: anyhow::Error) -> anyhow::Error {
    let Some(Error { file, cause: Cause::Unrecognised { looks_like } }) = error.downcast_ref() else {
        return error;
    };
    anyhow!(
        "cannot read {file}: {}. Give a capture made by `waitscope record -o FILE`, an Oracle SQL trace, or a pcap \
         or pcapng file",
        looks_like.map_or("its format is not known".to_owned(), |what| format!("it looks like {what}"))
    )
}

/// What cannot be read has none, and its reader then says why.
fn has_packets(input: &mut dyn Read, file: Option<&File>) -> bool {
    let mut head = Vec::new();
    let _ = waitscope_import::unpack::<Error>(input, file, "", &mut |content, _| {
        let _ = content.take(4 - head.len() as u64).read_to_end(&mut head);
        Ok(())
    });
    is_capture(&head)
}

/// `None` unless it is a plain file.
fn file_has_packets(path: &Path) -> Option<bool> {
    let file = (path != Path::new("-") && path.is_file()).then(|| File::open(path))?.ok()?;
    Some(has_packets(&mut &file, Some(&file)))
}

struct Keeping<'a>(&'a File, Vec<u8>);

impl Read for Keeping<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.extend(&buffer[..length]))
    }
}

/// A pipe can be read only once, so this makes it standard input anew, with what was looked at put back.
fn pipe_has_packets(paths: &mut [PathBuf]) -> io::Result<Option<bool>> {
    let dash = Path::new("-");
    let at = paths.iter().position(|path| path == dash).unwrap_or(0);
    let opened = if paths[at] == dash {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(&paths[at])
    };
    let Some(source) = opened.ok().filter(|it| it.metadata().is_ok_and(|it| !it.is_dir())) else {
        return Ok(None);
    };
    let mut keeping = Keeping(&source, Vec::new());
    let found = has_packets(&mut keeping.by_ref().take(MOST_KEPT), None);
    let (head, (reader, mut writer)) = (keeping.1, io::pipe()?);
    nix::unistd::dup2_stdin(reader)?;
    thread::spawn(move || io::copy(&mut head.as_slice().chain(source), &mut writer));
    paths[at] = dash.to_owned();
    Ok(Some(found))
}
