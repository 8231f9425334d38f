//! The compressed streams that open as they are.

use std::io::{self, Read};

/// `xz -9` needs 65 MiB. A header may ask for gigabytes.
const XZ_MEMORY_LIMIT_KIB: u32 = 256 << 10;

type Decoder<'a> = io::Result<Box<dyn Read + 'a>>;

pub struct Compression {
    pub name: &'static str,
    signatures: &'static [&'static [u8]],
    /// Every decoder goes on through concatenated streams.
    pub open: fn(&mut dyn Read) -> Decoder<'_>,
}

const COMPRESSIONS: &[Compression] = &[
    Compression {
        name: "gzip",
        signatures: &[b"\x1f\x8b"],
        open: |input| Ok(Box::new(flate2::read::MultiGzDecoder::new(input))),
    },
    Compression {
        name: "zstd",
        // pzstd starts with a skippable frame.
        signatures: &[b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"],
        open: |input| Ok(Box::new(zstd::Decoder::new(input)?)),
    },
    Compression {
        name: "xz",
        signatures: &[b"\xfd7zXZ\0"],
        open: |input| Ok(Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, XZ_MEMORY_LIMIT_KIB))),
    },
    Compression {
        name: "lzma",
        signatures: &[b"\x5d\0\0"],
        open: |input| Ok(Box::new(lzma_rust2::LzmaReader::new_mem_limit(input, XZ_MEMORY_LIMIT_KIB, None)?)),
    },
    Compression {
        name: "bzip2",
        signatures: &[b"BZh"],
        open: |input| Ok(Box::new(bzip2::read::MultiBzDecoder::new(input))),
    },
];

pub fn recognise(head: &[u8]) -> Option<&'static Compression> {
    COMPRESSIONS.iter().find(|compression| compression.signatures.iter().any(|start| head.starts_with(start)))
}

/// Ends where a decoder meets bad data, so that what came before can be used. The operating
/// system's errors stay errors.
pub struct UntilFault<'a> {
    decoder: &'a mut dyn Read,
    pub fault: Option<io::Error>,
}

impl<'a> UntilFault<'a> {
    pub fn new(decoder: &'a mut dyn Read) -> Self {
        Self { decoder, fault: None }
    }
}

impl Read for UntilFault<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        /// A decoder that fails drops what it had decoded in that call, so calls are kept small.
        const STEP: usize = 4096;
        if self.fault.is_some() {
            return Ok(0);
        }
        let len = buffer.len().min(STEP);
        match self.decoder.read(&mut buffer[..len]) {
            Err(error) if error.raw_os_error().is_none() => {
                self.fault = Some(error);
                Ok(0)
            }
            result => result,
        }
    }
}
