//! Empty programs on the busy hooks of the probes, under the same names. Their run time is what
//! measuring run time itself adds, which net cost leaves out.

use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};

use crate::{Error, error::Step, kernel};

mod skeleton {
    #![allow(clippy::undocumented_unsafe_blocks)]
    include!(concat!(env!("OUT_DIR"), "/baseline.skel.rs"));
}

pub struct Baseline {
    _skeleton: skeleton::BaselineSkel<'static>,
}

impl Baseline {
    /// `every_system_call` adds the hooks of the `io` level.
    pub fn attach(every_system_call: bool) -> Result<Self, Error> {
        let builder = skeleton::BaselineSkelBuilder::default();
        let mut open = builder.open(kernel::object_storage()).step("open the empty programs")?;
        let has_send = kernel::has_tracepoint("sock_send_length");
        open.progs.on_send.set_autoload(has_send);
        open.progs.on_syscall_exit.set_autoload(!has_send);
        open.progs.on_enter.set_autoload(every_system_call);
        open.progs.on_return.set_autoload(every_system_call);
        let mut skeleton = open.load().step("load the empty programs")?;
        skeleton.attach().step("attach the empty programs")?;
        Ok(Self { _skeleton: skeleton })
    }
}
