//! The one host that is probed.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use super::Error;

/// Of a name's addresses, so many are tried until one accepts.
const MOST_ADDRESSES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub host: String,
    pub port: u16,
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form = "give a host and a port, such as db1:5432, 10.0.0.7:1521 or [2001:db8::7]:3306";
        let (host, port) = text.rsplit_once(':').ok_or(form)?;
        let is_plain = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
        let host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) => {
                let (address, zone) = inner.split_once('%').unwrap_or((inner, ""));
                Some(inner).filter(|_| address.parse::<Ipv6Addr>().is_ok() && is_plain(zone))
            }
            None => Some(host).filter(|name| !name.is_empty() && is_plain(name)),
        };
        let port = port.parse().ok().filter(|&port| port > 0);
        host.zip(port).map(|(host, port)| Self { host: host.to_owned(), port }).ok_or(form)
    }
}

impl Target {
    /// At least one address.
    pub(super) fn resolve(&self, family: Option<Family>) -> Result<Vec<SocketAddr>, Error> {
        let unresolved = |cause: &str| Error::Unresolved {
            host: self.host.clone(),
            cause: cause.trim_start_matches("failed to lookup address information: ").to_owned(),
        };
        let found =
            (&self.host[..], self.port).to_socket_addrs().map_err(|it| unresolved(&it.to_string()))?;
        // ICMP for an IPv4 address must be IPv4's, however that address was written.
        let plain = |address: SocketAddr| match address.ip().to_canonical() {
            ip @ IpAddr::V4(_) => SocketAddr::new(ip, address.port()),
            IpAddr::V6(_) => address,
        };
        let is_wanted = |it: &SocketAddr| family.is_none_or(|family| it.is_ipv4() == (family == Family::V4));
        let addresses: Vec<_> = found.map(plain).filter(is_wanted).take(MOST_ADDRESSES).collect();
        let is_many = |ip: &IpAddr| ip.is_multicast() || ip.is_unspecified() || *ip == IpAddr::from([255; 4]);
        match addresses.iter().map(SocketAddr::ip).find(is_many) {
            Some(ip) => Err(Error::NotOneHost(ip)),
            None if addresses.is_empty() => Err(unresolved("it has none of that family")),
            None => Ok(addresses),
        }
    }
}

/// It keeps the zone of an IPv6 address.
pub fn at_port(mut address: SocketAddr, port: u16) -> SocketAddr {
    address.set_port(port);
    address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_one_host_and_one_port() {
        for (text, host) in
            [("db-1.shop:7", "db-1.shop"), ("[::1]:7", "::1"), ("[fe80::1%eth0]:7", "fe80::1%eth0")]
        {
            assert_eq!(text.parse(), Ok(Target { host: host.to_owned(), port: 7 }));
        }
        for bad in
            ["db", ":7", "db:0", "db:65536", "::1", "::1:7", "[db]:7", "a,b:7", "10.0.0.0/8:7", "db:1-9"]
        {
            assert!(bad.parse::<Target>().is_err(), "{bad}");
        }
    }

    #[test]
    fn addresses_of_many_hosts_are_refused() {
        let resolve = |text: &str| text.parse::<Target>().unwrap().resolve(None);
        for many in ["224.0.0.1:7", "255.255.255.255:7", "0.0.0.0:7", "[ff02::1]:7", "[::ffff:224.0.0.1]:7"] {
            assert!(matches!(resolve(many), Err(Error::NotOneHost(_))), "{many}");
        }
        assert!(resolve("[::ffff:127.0.0.1]:7").unwrap()[0].is_ipv4());
    }
}
