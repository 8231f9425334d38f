//! Times round trips to one host in four ways at once, after Frits Hoogland's comparison of ping, hping and
//! oratcptest.

mod database;
mod echo;
#[doc(hidden)]
pub mod fuzzing;
mod handshake;
mod icmp;
mod identify;
mod line;
mod pace;
mod target;

use std::{io, net::SocketAddr, thread, time::Duration};

use database::Database;
pub use database::User;
pub use echo::{DEFAULT_PORT, LARGEST_BULK, LARGEST_SIZE, Listener};
use identify::{Port, Service};
use line::Patience;
pub use line::Stop;
pub use pace::{MOST_PROBES, Pace};
pub use target::{Family, Target};
use waitscope_analysis::net::probe::{Probe, Protocol, Setting, Status, Tally};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find an address for {host}: {cause}. Check the name, and -4 or -6")]
    Unresolved { host: String, cause: String },
    #[error("{0} is not the address of one host. Name the database's host")]
    NotOneHost(std::net::IpAddr),
    #[error(
        "cannot listen on {address}: {cause}. Give --listen an address of this host, and a free port above 1023"
    )]
    Listen { address: SocketAddr, cause: io::Error },
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub target: Target,
    pub family: Option<Family>,
    /// With none, the port is asked.
    pub protocol: Option<Protocol>,
    pub user: Option<User>,
    /// Where the host runs our listener, if not on the target's port.
    pub echo_port: Option<u16>,
    pub size: u32,
    /// The most bytes to send each way for throughput.
    pub bulk: u64,
    pub pace: Pace,
    /// For an ICMP echo or a handshake, which nobody sends again in that time.
    pub timeout: Duration,
}

pub struct Prober {
    plan: Plan,
    address: SocketAddr,
    port_is_closed: bool,
    echo_port: Option<u16>,
    database: Database,
}

impl Prober {
    /// Finds out what the port speaks, and logs in if there is a user. It may ask for a password.
    pub fn prepare(plan: Plan) -> Result<Self, Error> {
        let addresses = plan.target.resolve(plan.family)?;
        let Port { address, service, connections } = identify::port(&addresses, &plan);
        let port_is_closed = matches!(service, Service::Closed);
        let is_listener = matches!(service, Service::Listener);
        // A database would take our wait for a greeting as an aborted connection.
        let elsewhere = plan.echo_port.filter(|&port| port != address.port());
        let echo_port = elsewhere.or(is_listener.then_some(address.port()));
        let database = Database::new(service, connections, address, &plan);
        Ok(Self { plan, address, port_is_closed, echo_port, database })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Each method has a thread, so that all meet the same network and none waits for another's losses.
    pub fn run(mut self, stop: Stop) -> Probe {
        let Plan { pace, size, bulk, timeout, .. } = self.plan;
        let (address, patience) = (self.address, Patience { timeout, stop });
        let listener = self.echo_port.map(|port| target::at_port(address, port));
        let echo = || match listener {
            Some(listener) => echo::measure(listener, size, pace.in_turn(2), patience),
            None => Tally::prevented(
                Status::Skipped,
                "run `waitscope net probe --listen ADDRESS` on that host, and add --echo-port here",
            ),
        };
        let tallies = thread::scope(|scope| {
            [
                scope.spawn(|| icmp::measure(address, pace.in_turn(0), patience)),
                scope.spawn(|| handshake::measure(address, self.port_is_closed, pace.in_turn(1), patience)),
                scope.spawn(echo),
                scope.spawn(|| self.database.measure(address, pace.in_turn(3), patience)),
            ]
            .map(|method| method.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let [_, _, echo, _] = &tallies;
        let wants_bulk = bulk > 0 && echo.obstacle.is_none() && !stop();

        let setting = Setting {
            host: self.plan.target.host,
            address: address.ip().to_string(),
            port: address.port(),
            port_is_closed: self.port_is_closed,
            protocol: self.database.protocol,
            logged_in: self.database.has_user(),
            size_bytes: size,
        };
        let mut probe = Probe::new(setting, tallies);
        probe.footprint = self.database.footprint();
        // Last, since it fills the queues that the round trips would wait in.
        match listener.filter(|_| wants_bulk).map(|listener| echo::throughput(listener, bulk, patience)) {
            Some(Ok(throughput)) => probe.throughput = Some(throughput),
            Some(Err(error)) if !stop() => {
                probe.warnings.push(format!("throughput was not measured: {error}"))
            }
            _ => {}
        }
        probe
    }
}
