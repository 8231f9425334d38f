//! A timer in the kernel that kills this process unless it is fed. It needs no other process, so it also works when
//! all of waitscope has been stopped.

use std::time::Duration;

use nix::{
    sys::{
        signal::{SigEvent, SigevNotify, Signal},
        timer::{Expiration, Timer, TimerSetTimeFlags},
    },
    time::ClockId,
};

pub struct Watchdog {
    timer: Timer,
    patience: Duration,
}

impl Watchdog {
    pub fn start(patience: Duration) -> nix::Result<Self> {
        let kill = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGKILL, si_value: 0 });
        let mut watchdog = Self { timer: Timer::new(ClockId::CLOCK_MONOTONIC, kill)?, patience };
        watchdog.feed().map(|()| watchdog)
    }

    pub fn feed(&mut self) -> nix::Result<()> {
        self.timer.set(Expiration::OneShot(self.patience.into()), TimerSetTimeFlags::empty())
    }
}
