//! Empty programs on the busy hooks of [`Probes`](crate::Probes). Their run time is what measuring
//! run time itself adds, which net cost leaves out.

use std::os::fd::OwnedFd;

use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};
use waitscope_model::Nanos;

use crate::{Error, error::Step, kernel};

mod skeleton {
    #![allow(clippy::undocumented_unsafe_blocks)]
    include!(concat!(env!("OUT_DIR"), "/baseline.skel.rs"));
}

pub struct Baseline {
    skeleton: skeleton::BaselineSkel<'static>,
    _statistics: OwnedFd,
}

impl Baseline {
    pub fn attach() -> Result<Self, Error> {
        let builder = skeleton::BaselineSkelBuilder::default();
        let mut open = builder.open(kernel::object_storage()).step("open the empty programs")?;
        let has_send = kernel::has_tracepoint("sock_send_length");
        open.progs.on_send.set_autoload(has_send);
        open.progs.on_syscall_exit.set_autoload(!has_send);
        let mut skeleton = open.load().step("load the empty programs")?;
        skeleton.attach().step("attach the empty programs")?;
        Ok(Self { skeleton, _statistics: kernel::enable_statistics()? })
    }

    pub fn run_time(&self) -> Nanos {
        kernel::statistics(self.skeleton.object()).run_time
    }
}
