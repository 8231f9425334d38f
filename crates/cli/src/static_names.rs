//! Looking up users and hosts in a static build.
//!
//! glibc would load the modules that the host's nsswitch.conf names, such as `systemd` or `sss`. They belong to
//! another glibc, and crash in ours.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// These two services are part of glibc itself since 2.34.
pub fn use_only_files_and_dns() {
    for (database, services) in [(c"passwd", c"files"), (c"group", c"files"), (c"hosts", c"files dns")] {
        // SAFETY: both are strings with a terminator that last for ever, and no other thread exists yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
