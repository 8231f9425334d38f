//! Reading the runs of one side.

use std::{path::PathBuf, slice, sync::mpsc};

use anyhow::{Result, anyhow, bail};
use waitscope_analysis::{
    Filter,
    diff::{Run, Runs, lab_runs},
    lab::LabFile,
};
use waitscope_import::Resolution;

use crate::{
    exit::Usage,
    inputs::{Inputs, Piece},
};

const LAB_SCHEMA: u64 = 1;

pub struct Side {
    pub name: &'static str,
    pub paths: Vec<PathBuf>,
    pub filter: Filter,
}

impl Side {
    pub fn read(mut self, wants_stacks: bool, warnings: &mut Vec<String>) -> Result<Vec<Run>> {
        let inputs = self.paths.iter().map(|path| Inputs::within(slice::from_ref(path), &mut self.filter));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut runs = Runs::new(self.filter.clone(), wants_stacks);
        let (sender, lab_texts) = mpsc::channel();
        for (path, mut inputs) in self.paths.iter().zip(inputs) {
            let sender = sender.clone();
            inputs.lab_files = Some(Box::new(move |name, text| _ = sender.send((name.to_owned(), text))));
            runs.begin(&path.to_string_lossy());
            inputs.read(Resolution::Finest, Some(&runs.focus()), true, |piece| match piece {
                Piece::Record(record) => runs.add(record),
                Piece::EndOfFile => runs.next_input(),
            })?;
            warnings.extend(inputs.warnings.iter().map(|warning| format!("{}: {warning}", self.name)));
        }
        let mut runs = runs.finish().map_err(|(file, error)| {
            let message = format!("{} ({file}): {error}", self.name);
            if error.is_usage() { Usage(message).into() } else { anyhow!(message) }
        })?;
        let mut labs = Vec::<(String, LabFile)>::new();
        for (name, text) in lab_texts.try_iter() {
            let file = lab_file(&name, &text)?;
            if let Some(flag) = self.filter.arguments().first() {
                return Err(Usage(format!(
                    "{name} holds a lab's results, which cannot be filtered. Leave {flag} out"
                ))
                .into());
            } else if let Some((first, _)) = labs.iter().find(|(_, earlier)| *earlier == file) {
                bail!(
                    "{first} and {name} hold the same results, which would be counted twice. Leave one of them out"
                );
            }
            runs.extend(lab_runs(&name, &file));
            labs.push((name, file));
        }
        Ok(runs)
    }
}

fn lab_file(name: &str, text: &str) -> Result<LabFile> {
    let damaged = |error| {
        anyhow!("cannot read {name}: a lab's file is damaged ({error}). Copy it again, or run the lab again")
    };
    let document: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    if document["schema"].as_u64() > Some(LAB_SCHEMA) {
        bail!("cannot read {name}: a newer waitscope wrote it. Compare it with that version");
    }
    let check = &document["summary"]["check"];
    let fault = check["text"].as_str().filter(|_| check["passed"] == false).map(str::to_owned);
    let mut file: LabFile = serde_json::from_value(document).map_err(damaged)?;
    file.warnings.extend(fault);
    Ok(file)
}
