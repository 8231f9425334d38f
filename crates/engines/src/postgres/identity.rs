//! The fields that say who a process is: where each is, and what it means.

use std::net::{Ipv4Addr, Ipv6Addr};

use waitscope_model::probe::{Field, FieldValue};

use super::{
    offsets::{NAME_BYTES, PORT_DATABASE_TO_USER, PORT_REMOTE_ADDRESS, WORKER_NAME_BYTES, WORKER_TYPE},
    versions::{BACKGROUND_WORKER, CLIENT, STARTING, STARTUP, Version},
};
use crate::{Duty, Identity, Image, Unsupported};

pub fn bytes(address: u64, hops: &[u16], size: u8) -> Field {
    Field { address, hops: hops.to_vec(), size, text: false }
}

pub fn text(address: u64, hops: &[u16], size: u8) -> Field {
    Field { text: true, ..bytes(address, hops, size) }
}

pub fn fields(image: &Image, version: &Version) -> Result<Vec<Field>, Unsupported> {
    let (port, worker) = (image.address("MyProcPort")?, image.address("MyBgworkerEntry")?);
    Ok(vec![
        bytes(image.address("MyProcPid")?, &[], 4),
        bytes(image.address("MyBackendType")?, &[], 4),
        bytes(port, &[PORT_REMOTE_ADDRESS], 24),
        text(port, &[version.port_database, 0], NAME_BYTES),
        text(port, &[version.port_database + PORT_DATABASE_TO_USER, 0], NAME_BYTES),
        text(worker, &[0], WORKER_NAME_BYTES),
        text(worker, &[WORKER_TYPE], WORKER_NAME_BYTES),
        bytes(image.address("PostmasterPid")?, &[], 4),
    ])
}

/// `None` for an exiting process, whose memory may be gone.
pub fn read(fields: &[FieldValue], version: &Version, is_main: bool) -> Option<Identity> {
    let [pid, role, address, database, user, worker_name, worker_type, postmaster] =
        std::array::from_fn(|index| fields.get(index).copied().flatten());
    let number = |field: FieldValue| Some(u32::from_ne_bytes(*field?.first_chunk()?));
    let string = |field: FieldValue| field.map(|bytes| String::from_utf8_lossy(bytes).into_owned());

    let role = match number(role).and_then(|role| version.roles.get(role as usize).copied()) {
        None => "unknown process".to_owned(),
        Some(STARTING) if address.is_some() => CLIENT.to_owned(),
        Some(STARTING) if is_main => "postmaster".to_owned(),
        Some(BACKGROUND_WORKER) => string(worker_type).unwrap_or_else(|| BACKGROUND_WORKER.to_owned()),
        Some(role) => role.to_owned(),
    };
    let leader =
        string(worker_name).and_then(|name| name.strip_prefix("parallel worker for PID ")?.parse().ok());
    let duty = match leader {
        Some(leader) => Duty::Worker { leader },
        None if role == CLIENT => Duty::Client,
        None => Duty::Background,
    };
    let client = address.and_then(client_address);
    let (replays, is_starting) = (role == STARTUP, role == STARTING);
    // A child has its parent's number at first.
    let pid = Some(number(pid)?).filter(|_| is_main || pid != postmaster);
    Some(Identity {
        user: string(user),
        database: string(database),
        client,
        replays,
        is_starting,
        ..Identity::new(duty, role, pid)
    })
}

/// From a `struct sockaddr`.
fn client_address(address: &[u8]) -> Option<String> {
    const UNIX: u16 = 1;
    const IPV4: u16 = 2;
    const IPV6: u16 = 10;
    match u16::from_ne_bytes(*address.first_chunk()?) {
        UNIX => Some(waitscope_model::Session::LOCAL.to_owned()),
        IPV4 => Some(Ipv4Addr::from(*address.get(4..)?.first_chunk::<4>()?).to_string()),
        IPV6 => Some(Ipv6Addr::from(*address.get(8..)?.first_chunk::<16>()?).to_string()),
        _ => None,
    }
}
