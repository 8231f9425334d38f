//! One end of a link: a network namespace with a loopback device and a TUN device.

use std::{
    fs::File,
    io, mem,
    net::{Ipv4Addr, Ipv6Addr},
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    process::Command,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use nix::{
    libc,
    sched::{CloneFlags, setns, unshare},
};

use super::relay::Traffic;
use crate::{Error, system};

const OUR_NAMESPACE: &str = "/proc/thread-self/ns/net";

#[derive(Clone, Debug)]
pub struct End {
    pub ipv4: Ipv4Addr,
    pub ipv6: Ipv6Addr,
    namespace: Arc<File>,
    traffic: Arc<Traffic>,
}

/// Takes the thread back to this namespace, also after a panic.
struct Home(File);

impl Drop for Home {
    fn drop(&mut self) {
        setns(&self.0, CloneFlags::CLONE_NEWNET).expect("a thread that could leave a namespace can return");
    }
}

nix::ioctl_write_ptr_bad!(set_interface, libc::TUNSETIFF, libc::ifreq);

fn open_device() -> io::Result<File> {
    let device =
        File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun")?;
    // SAFETY: `ifreq` is plain data, for which zeroes are valid.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name.iter_mut().zip(End::DEVICE.bytes()).for_each(|(to, from)| *to = from as _);
    request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as _;
    // SAFETY: the kernel reads and writes one `ifreq`, which outlives the call.
    unsafe { set_interface(device.as_raw_fd(), &raw mut request) }?;
    Ok(device)
}

fn ip(arguments: &str) -> Result<(), Error> {
    let mut ip = Command::new("ip");
    ip.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").args(arguments.split(' '));
    let output = ip.output().map_err(|cause| Error::Lacks(format!("iproute2's `ip` ({cause})")))?;
    match output.status.success() {
        true => Ok(()),
        false => {
            Err(Error::Program { program: "ip", output: String::from_utf8_lossy(&output.stderr).into() })
        }
    }
}

impl End {
    /// Its name at both ends. It carries bare IP packets of up to 1500 bytes.
    pub const DEVICE: &str = "link0";

    /// With its device, which lasts while that file is open.
    pub(super) fn new(host: u8) -> Result<(Self, File), Error> {
        let lacks = |what: &str, cause: io::Error| Error::Lacks(format!("{what} ({cause})"));
        let here = || File::open(OUR_NAMESPACE).map_err(|cause| lacks("network namespaces", cause));
        let home = here()?;
        unshare(CloneFlags::CLONE_NEWNET).map_err(|cause| lacks("network namespaces", cause.into()))?;
        let _home = Home(home);
        let device = open_device().map_err(|cause| lacks("TUN devices", cause))?;

        // Ranges for documentation. Some virtual machines use the better known 192.0.2.0/24 themselves.
        let (ipv4, ipv6) =
            (Ipv4Addr::new(203, 0, 113, host), Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, host.into()));
        let name = Self::DEVICE;
        ip("link set lo up")?;
        // Without a link-local address it sends nothing of its own accord.
        ip(&format!("link set {name} addrgenmode none txqueuelen 10000"))?;
        ip(&format!("link set {name} up"))?;
        ip(&format!("address add {ipv4}/24 dev {name}"))?;
        ip(&format!("address add {ipv6}/64 dev {name} nodad"))?;
        Ok((Self { ipv4, ipv6, namespace: Arc::new(here()?), traffic: Arc::default() }, device))
    }

    pub(super) fn traffic(&self) -> Arc<Traffic> {
        self.traffic.clone()
    }

    /// The calling thread visits this end. Sockets, threads and processes that `work` makes stay there.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> Result<T, Error> {
        let home = File::open(OUR_NAMESPACE).map_err(system("open our network namespace"))?;
        let entered = setns(&*self.namespace, CloneFlags::CLONE_NEWNET).map_err(io::Error::from);
        entered.map_err(system("enter a network namespace"))?;
        let _home = Home(home);
        Ok(work())
    }

    /// Loses every `nth` packet that this end sends from now on; 0 loses none.
    pub fn lose_every(&self, nth: u64) {
        self.traffic.since_loss.store(0, Relaxed);
        self.traffic.lose_every.store(nth, Relaxed);
    }

    /// All that this end has put on the link, lost or not.
    pub fn packets_sent(&self) -> u64 {
        self.traffic.sent.load(Relaxed)
    }

    /// Those of them that the link dropped.
    pub fn packets_lost(&self) -> u64 {
        self.traffic.lost.load(Relaxed)
    }
}
