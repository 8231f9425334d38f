//! Where any program reads the clock.

use waitscope_host::{Process, open_ordinary};
use waitscope_model::probe::Site;
use waitscope_symbols::Program;

/// The C library's `clock_gettime`. The vDSO that it calls is no file, and cannot be probed.
pub fn clock_site(process: &Process) -> Option<Site> {
    let file = process.c_library_path()?;
    Program::read(open_ordinary(&file).ok()?).ok()?.site("clock_gettime", &file)
}
