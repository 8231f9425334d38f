//! Empty programs on the busy hooks of the probes, under the same names. Their run time is what
//! measuring run time itself adds, which net cost leaves out.

use waitscope_host::Host;

use crate::{
    Error, kernel,
    loader::{Loaded, Setup, code},
};

pub struct Baseline {
    _loaded: Loaded,
}

impl Baseline {
    /// `every_system_call` adds the hooks of the `io` level.
    pub fn attach(every_system_call: bool) -> Result<Self, Error> {
        let has_send = kernel::has_send_hook();
        let uses = |program: &str| match program {
            "on_send" => has_send,
            "on_syscall_exit" => !has_send,
            "on_enter" | "on_return" => every_system_call,
            _ => true,
        };
        let setup = Setup { code: code!("baseline"), settings: &[], sizes: &[], ring_bytes: 0, uses: &uses };
        Ok(Self { _loaded: Loaded::new(&Host::local(), &setup)? })
    }
}
