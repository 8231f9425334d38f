//! The flags that choose block requests.

use std::ops::RangeInclusive;

use anyhow::Result;
use clap::{
    Args,
    builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser},
};
use waitscope_host::Host;
use waitscope_model::{Nanos, Operation};
use waitscope_recorder::{DiskOptions, DiskWatch};

use crate::{exit::Usage, values};

#[derive(Args)]
pub struct DiskFilters {
    /// Only this device, such as sdb or /dev/nvme0n1
    #[arg(long = "device", value_name = "NAME", value_delimiter = ',')]
    pub devices: Vec<String>,
    /// Only this operation
    #[arg(long = "operation", value_name = "OPERATION", value_delimiter = ',', value_parser = operation())]
    operations: Vec<Operation>,
    /// Only requests of this size, such as 8k, or in this range, such as 4k-64k or 1m-
    #[arg(long, value_name = "SIZE", value_parser = sizes)]
    size: Option<RangeInclusive<u32>>,
    /// Only the requests of this process, by its pid or its program's name
    #[arg(long, value_name = "PID|NAME", value_parser = NonEmptyStringValueParser::new())]
    process: Option<String>,
}

impl DiskFilters {
    /// The flags that were given, but for `--device`.
    pub fn arguments(&self) -> Vec<String> {
        let operations = self.operations.iter().map(|it| format!("--operation {}", it.name()));
        let size = self.size.as_ref().map(|sizes| match sizes.clone().into_inner() {
            (from, to) if from == to => format!("--size {from}"),
            (from, u32::MAX) => format!("--size {from}-"),
            (from, to) => format!("--size {from}-{to}"),
        });
        operations.chain(size).chain(self.process.as_ref().map(|it| format!("--process {it}"))).collect()
    }

    pub fn options(self, threshold: Nanos) -> Result<DiskOptions> {
        let Self { devices, operations, size: bytes, process } = self;
        if operations == [Operation::Flush] && bytes.as_ref().is_some_and(|range| !range.contains(&0)) {
            let reason =
                "a flush has no size. Leave --size out, or choose --operation from: read, write, discard";
            return Err(Usage(reason.to_owned()).into());
        }
        Ok(DiskOptions { devices, operations, bytes, process, threshold })
    }
}

pub fn attach(options: &DiskOptions) -> Result<DiskWatch> {
    DiskWatch::attach(Host::local(), options).map_err(|error| match error {
        waitscope_recorder::Error::Filter(message) => Usage(message).into(),
        other => other.into(),
    })
}

fn operation() -> impl TypedValueParser<Value = Operation> {
    let find =
        |name: String| Operation::ALL.into_iter().find(|it| it.name() == name).unwrap_or(Operation::Other);
    PossibleValuesParser::new(Operation::ALL.map(Operation::name)).map(find)
}

fn sizes(text: &str) -> Result<RangeInclusive<u32>, String> {
    const SECTOR: u32 = 512;
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    let size = |part: &str| u32::try_from(values::bytes(part)?).ok();
    let bound = |part: &str, open| if part.is_empty() && text.len() > 1 { Some(open) } else { size(part) };
    let range = bound(from, 0).zip(bound(to, u32::MAX)).map(|(from, to)| from..=to);
    let range = range.ok_or("give a size such as 8192, 8k or 1m, or a range such as 4k-64k, -8k or 1m-")?;
    match range.start().max(&1).checked_next_multiple_of(SECTOR) {
        Some(first) if range.contains(&first) => Ok(range),
        _ => {
            Err("no request has such a size: each is a multiple of 512 bytes, such as 512, 4k or 8k"
                .to_owned())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_single_or_ranges_that_some_request_could_have() {
        assert_eq!(
            ["8k", "8 KiB", "4096-1m", "-8k", "1M-"].map(|it| sizes(it).unwrap()),
            [8192..=8192, 8192..=8192, 4096..=1 << 20, 0..=8192, 1 << 20..=u32::MAX]
        );
        for text in ["", "-", "8", "0", "64k-4k", "8x", "5000m"] {
            assert!(sizes(text).is_err(), "{text}");
        }
    }
}
