//! Bounds how many threads do a costly thing at once.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use hyper::StatusCode;

use crate::problem::{Answer, Problem};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// One request's panic must not stop all later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Gate {
    free: Mutex<usize>,
    freed: Condvar,
}

pub struct Pass<'a>(&'a Gate);

impl Gate {
    pub const fn new(places: usize) -> Self {
        Self { free: Mutex::new(places), freed: Condvar::new() }
    }

    pub fn enter(&self) -> Answer<Pass<'_>> {
        let waited = self.freed.wait_timeout_while(lock(&self.free), LONGEST_WAIT, |free| *free == 0);
        let (mut free, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let busy =
            || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy. Try again in a minute");
        *free = free.checked_sub(1).ok_or_else(busy)?;
        Ok(Pass(self))
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}
