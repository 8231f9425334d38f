//! Logical I/O, by the functions and arguments that Luca Canali described in "Life of an Oracle I/O".

use std::{cell::RefCell, collections::HashMap};

use waitscope_model::{
    Access, BlockAddress, LogicalIo,
    probe::{
        Operand::{self, Member, Value},
        Register::*,
    },
};

/// Tablespace, block address, data object and object.
const OF_GET: &[Operand] = &[Member(Rdi, 0), Member(Rdi, 4), Member(Rdi, 8), Member(Rdi, 12)];

pub const FUNCTIONS: [(&str, Access, &[Operand]); 5] = [
    ("kcbgtcr", Access::Consistent, OF_GET),
    ("kcbgcur", Access::Current, OF_GET),
    // Its arguments are unknown. It reads for the get that it lies in.
    ("kcbzib", Access::Read, &[]),
    ("kcbzgb", Access::Buffer, &[Value(Rsi), Value(Rdx), Value(R8), Value(R9)]),
    // The last is the start of the block, which has its type.
    ("kcbzvb", Access::Check, &[Value(Rsi), Value(Rdx), Member(Rdi, 24), Member(Rdi, 0)]),
];

const BLOCK_BITS: u32 = 22;
const TABLE_OR_INDEX: u8 = 6;
const LONGEST_READ: u32 = 512;
const MOST_TABLESPACES: usize = 1 << 16;

#[derive(Default)]
pub struct Blocks {
    /// Otherwise a step of a read is shown only if its arguments agree with the get before it.
    pub knows_reads: bool,
    /// By tablespace. `None` where containers have both kinds under one number.
    bigfile: RefCell<HashMap<u32, Option<bool>>>,
}

impl Blocks {
    fn learn(&self, tablespace: u32, is_bigfile: bool) {
        let mut known = self.bigfile.borrow_mut();
        if known.len() < MOST_TABLESPACES {
            known.entry(tablespace).or_insert(Some(is_bigfile)).take_if(|known| *known != is_bigfile);
        }
    }

    /// An address alone does not tell how to read it, but a read's wait gives the block's own number.
    pub fn note_read(&self, of: BlockAddress, block: u64) {
        if of.rdba >> BLOCK_BITS != 0
            && [of.rdba, of.rdba % (1 << BLOCK_BITS)].map(u64::from).contains(&block)
        {
            self.learn(of.tablespace, block == u64::from(of.rdba));
        }
    }

    pub fn visit(
        &self,
        access: Access,
        operands: [u32; 4],
        before: Option<BlockAddress>,
    ) -> Option<LogicalIo> {
        let [tablespace, rdba, data_object, last] = operands;
        let near = before.filter(|it| it.tablespace == tablespace && it.rdba.abs_diff(rdba) < LONGEST_READ);
        let (tablespace, rdba, data_object, object) = match access {
            Access::Read => before.map(|it| (it.tablespace, it.rdba, it.data_object, it.object))?,
            Access::Buffer | Access::Check if !self.knows_reads && near.is_none() => return None,
            Access::Check => {
                let data_object = Some(data_object).filter(|_| last as u8 == TABLE_OR_INDEX);
                (
                    tablespace,
                    rdba,
                    data_object,
                    near.filter(|it| it.data_object == data_object).and_then(|it| it.object),
                )
            }
            _ => (tablespace, rdba, Some(data_object), Some(last)),
        };
        // No file has the number 0.
        if rdba >> BLOCK_BITS == 0 {
            self.learn(tablespace, true);
        }
        let bigfile = self
            .bigfile
            .borrow()
            .get(&tablespace)
            .copied()
            .flatten()
            .or((rdba >> BLOCK_BITS == 0).then_some(true));
        let file = (bigfile != Some(true)).then_some(rdba >> BLOCK_BITS);
        let [object, data_object] = [object, data_object].map(|it| it.filter(|&it| it != u32::MAX));
        Some(LogicalIo {
            relation: object
                .map_or(format!("tablespace {tablespace}"), |object| format!("object {object}"))
                .into(),
            fork: "main".into(),
            block: file.map_or(rdba, |_| rdba % (1 << BLOCK_BITS)).into(),
            access,
            address: Some(BlockAddress { tablespace, rdba, bigfile, file, object, data_object }),
        })
    }
}
