//! Why the methods differ. A probe sees only the difference, so causes are given as the usual ones.

use super::{Measurement, Method, Probe, Protocol};
use crate::units::{bytes, plural, seconds, share};

/// Medians that differ by less than this share are taken to agree.
const NOTABLE: f64 = 0.1;
/// About what fits in an Ethernet frame.
const ONE_PACKET: u32 = 1400;
/// A p99 of so many times the median, and this much above it, is worth a word.
const LONG_TAIL: (f64, f64) = (3.0, 0.001);

pub fn differences(probe: &Probe) -> Vec<String> {
    let [icmp, handshake, echo, database] = &probe.methods;
    let is_large = echo.p50_s.is_some() && probe.setting.size_bytes > ONE_PACKET;
    // What is nearest to the bare cost of one packet of data on an open connection.
    let data = [echo, database].into_iter().skip(is_large.into()).find(|it| it.p50_s.is_some());
    let gap = |other: &Measurement| Some(Gap::between(other.p50_s?, data?.p50_s?));
    let said = [
        icmp.p50_s.map(|_| of_icmp(gap(icmp))),
        handshake.p50_s.map(|_| of_handshake(gap(handshake), probe.setting.port_is_closed)),
        is_large.then(|| {
            let size = bytes(probe.setting.size_bytes.into());
            format!("The request and response include the time to send {size} each way. The others send one small packet.")
        }),
        probe.setting.protocol.and_then(|protocol| of_database(probe, protocol)),
        of_loss(probe),
        probe.round_trip_method.and_then(|method| of_tail(probe.method(method))),
    ];
    said.into_iter().flatten().collect()
}

#[derive(Clone, Copy)]
enum Gap {
    Faster(f64),
    Slower(f64),
    Slight,
}

impl Gap {
    fn between(time: f64, reference: f64) -> Self {
        match time - reference {
            more if more > reference * NOTABLE => Self::Slower(more),
            more if -more > reference * NOTABLE => Self::Faster(-more),
            _ => Self::Slight,
        }
    }
}

fn of_icmp(gap: Option<Gap>) -> String {
    let kernel = "the far kernel answers it without waking a process";
    let routers = "routers and clouds may give it another priority or path than TCP";
    match gap {
        Some(Gap::Faster(by)) => {
            format!("ICMP echo is {} faster than data: {kernel}, and {routers}.", seconds(by))
        }
        Some(Gap::Slower(by)) => format!("ICMP echo is {} slower than data: {routers}.", seconds(by)),
        Some(Gap::Slight) => {
            format!("ICMP echo agrees with data here, but need not: {kernel}, and {routers}.")
        }
        None => format!("ICMP echo is only a hint: {kernel}, and {routers}."),
    }
}

fn of_handshake(gap: Option<Gap>, port_is_closed: bool) -> String {
    let kernel = "the far kernel or a proxy answers it in the server's place";
    let firewalls = "kernels, firewalls and virtual networks do more for a connection's first packet";
    match gap {
        _ if port_is_closed => {
            "The port is closed. The handshake's times are those of its refusals, which a firewall on the way \
             may have sent."
                .to_owned()
        }
        Some(Gap::Faster(by)) => format!("The handshake is {} faster than data: {kernel}.", seconds(by)),
        Some(Gap::Slower(by)) => format!(
            "The handshake is {} slower than data: {firewalls}. An application pays that once a connection.",
            seconds(by)
        ),
        Some(Gap::Slight) => format!("The handshake agrees with data here, but need not: {kernel}, and {firewalls}."),
        None => format!("The handshake is only a hint: {kernel}, and {firewalls}."),
    }
}

fn of_database(probe: &Probe, protocol: Protocol) -> Option<String> {
    let (database, name) = (probe.method(Method::Database).p50_s?, protocol.name());
    let work = match protocol {
        _ if probe.setting.logged_in => "Its time includes running the statement, any TLS, and our driver.",
        Protocol::PostgreSql => {
            "Without a login, each answer is a new process's first, though its start is not timed. With --user, \
             one open session answers, as for an application."
        }
        Protocol::MySql => {
            "Without a login, the protocol has only the round trips of one refused login, too few to trust. \
             With --user there are as many as you like."
        }
        Protocol::Tns => {
            "Without a login, Oracle's listener answers, as for tnsping, and not a server process. With --user \
             and --database, one open session answers, as for an application."
        }
    };
    let compared = match probe.method(Method::Echo).p50_s.map(|echo| Gap::between(database, echo)) {
        Some(Gap::Slower(by)) => {
            format!("{name} takes {} more than a bare request and response.", seconds(by))
        }
        Some(Gap::Faster(by)) => format!(
            "{name} takes {} less than the request and response, which may be larger or take another path.",
            seconds(by)
        ),
        Some(Gap::Slight) => format!("{name} agrees with the bare request and response."),
        None => format!("{name} answered on an open connection."),
    };
    Some(format!("{compared} {work}"))
}

fn of_loss(probe: &Probe) -> Option<String> {
    let loss = |it: &Measurement| it.p50_s.and(it.loss).filter(|&loss| loss > 0.0);
    let [icmp, over_tcp @ ..] = &probe.methods;
    match over_tcp.iter().filter_map(loss).reduce(f64::max) {
        Some(worst) => Some(format!(
            "TCP lost packets in up to {} of its round trips. An application sees no error, but a pause until \
             they are sent again: often 200 ms, and 1 s in a handshake.",
            share(worst)
        )),
        None => loss(icmp).map(|loss| {
            format!("ICMP lost {}, and no loss was seen in TCP. Hosts often limit ICMP's rate.", share(loss))
        }),
    }
}

fn of_tail(measured: &Measurement) -> Option<String> {
    let (median, tail) = measured.p50_s.zip(measured.p99_s)?;
    (tail > median * LONG_TAIL.0 && tail > median + LONG_TAIL.1).then(|| {
        format!(
            "The p99 is {:.0} times the median, in {}. Usual causes are loss, a queue on the way, and a wait for \
             a CPU at either end.",
            tail / median,
            plural(measured.sent, "round trip")
        )
    })
}
