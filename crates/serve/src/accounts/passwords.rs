//! Passwords, hashed with argon2id.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};

use crate::{
    gate::Gate,
    problem::{Answer, Problem},
};

pub const SHORTEST: usize = 12;
const LONGEST: usize = 256;

/// Each hash takes 19 MiB and a CPU, and anyone can ask for one.
static HASHING: Gate = Gate::new(2);

pub fn hash(password: &str) -> Answer<String> {
    if !(SHORTEST..=LONGEST).contains(&password.chars().count()) {
        return Err(Problem::invalid(format_args!(
            "a password needs {SHORTEST} to {LONGEST} characters. Choose another"
        )));
    }
    let _pass = HASHING.enter()?;
    Ok(Argon2::default().hash_password(password.as_bytes()).map_err(Problem::internal)?.to_string())
}

/// It takes as long without a hash, so that its time does not tell which users exist.
pub fn matches(password: &str, stored: Option<&str>) -> Answer<bool> {
    let Some(stored) = stored else { return hash("nobody's password").map(|_| false) };
    let (stored, _pass) = (PasswordHash::new(stored).map_err(Problem::internal)?, HASHING.enter()?);
    Ok(Argon2::default().verify_password(password.as_bytes(), &stored).is_ok())
}
