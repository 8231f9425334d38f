//! Watches the marks of waits for a moment, so that an engine can check its plan before it is relied on.

c_types!("witness");

use std::{thread::sleep, time::Duration};

use waitscope_host::{Host, monotonic_now};
use waitscope_model::probe::{Marks, Witness};

use crate::{
    Error,
    loader::{Loaded, Setup, c_types, code},
    marks,
    plain::Plain,
};

const NAP: Duration = Duration::from_millis(10);

// SAFETY: the probe declares it with integers alone, each at its natural alignment.
unsafe impl Plain for types::witness {}

pub(crate) fn load(host: &Host, plan: &Marks) -> Result<Loaded, Error> {
    let (settings, uses) = (marks::encode(plan), |program: &str| !marks::is_spare(program, Some(plan)));
    let code = code!("witness");
    Loaded::new(
        host,
        &Setup { code, settings: settings.bytes(), sizes: &[], ring_bytes: 256 << 10, uses: &uses },
    )
}

/// `is_enough` is given what is new every few milliseconds, in order, from all that run the program.
pub fn witness(
    host: &Host,
    plan: &Marks,
    is_enough: &mut dyn FnMut(&[Witness]) -> bool,
) -> Result<(), Error> {
    let mut loaded = load(host, plan)?;
    let _links =
        plan.marks.iter().map(|mark| marks::set(&loaded, mark, None)).collect::<Result<Vec<_>, _>>()?;
    loop {
        sleep(NAP);
        let mut news = Vec::new();
        loaded.rings.drain(monotonic_now(), |mut bytes| {
            news.extend(types::witness::take(&mut bytes).map(|raw| Witness {
                thread: raw.thread,
                ends: raw.ends != 0,
                operands: raw.operands,
                thread_pointer: raw.thread_pointer,
            }));
        });
        if is_enough(&news) {
            return Ok(());
        }
    }
}
