//! Data blocks, programs, packets and a client's requests.

use std::{ops::ControlFlow, path::Path};

use waitscope_analysis::{
    census::Census,
    net::model::{Model, Question},
};
use waitscope_engines::postgres::protocol;
use waitscope_import::blocks;
use waitscope_net::packets;
use waitscope_symbols::{Binary, DebugSearch, Program, Registers};

use super::file_of;

const MOST_FUNCTIONS: usize = 20;

pub fn blocks(input: &[u8]) -> bool {
    let (mut census, mut is_known) = (Census::default(), false);
    let read = blocks::read(file_of(input).path(), &blocks::Options::default(), &mut |block| {
        is_known |= block.engine.is_some();
        census.add(block);
        ControlFlow::Continue(())
    });
    census.finish();
    read.is_ok() && is_known
}

pub fn elf(input: &[u8]) -> bool {
    let file = file_of(input);
    let program = Program::read(file.reopen().unwrap());
    let binary = Binary::open(file.path(), "program", &DebugSearch::default());
    let (Ok(program), Ok(binary)) = (program, binary) else { return false };
    let (module, path, mut has_outline) = (&binary.module, Path::new("program"), false);
    program.constants();
    for function in module.functions().take(MOST_FUNCTIONS) {
        let name = function.symbol.unwrap_or_default();
        module.name_of(&function);
        program.references(name);
        program.site(name, path);
        program.entry_trap(name, path, 1 << 40);
        program.calls(name, &[name], path, 1 << 40);
        program.members(name);
        program.member_cleared(name, 1);
        has_outline |= binary.outline(function.start).is_ok();

        let inside = function.start.wrapping_add(function.size / 2);
        module.function_at(inside);
        module.called_before(inside);
        let registers = Registers::at(1 << 46, inside).with_frame_pointer(1 << 47);
        module.rule_at(inside).map(|rule| module.caller(&rule, &registers, &|address| Some(!address)));
    }
    has_outline
}

pub fn packets(mut input: &[u8]) -> bool {
    let Ok(report) = packets::read(&mut input, "packets", packets::Options::default()) else { return false };
    _ = Model::of_packets(&report, &Question::default());
    true
}

/// What the probes copy from a PostgreSQL backend's buffers.
pub fn requests(input: &[u8]) -> bool {
    protocol::read(input, false);
    protocol::rows(input, input).is_some()
        | protocol::read(input, true).steps.iter().any(|it| it.text.is_some())
}

pub fn replies(input: &[u8]) -> bool {
    waitscope_net::probe::fuzzing::hear_every_way(input).unwrap()
}
