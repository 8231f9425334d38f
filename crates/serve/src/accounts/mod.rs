//! Users, and how they prove who they are.

pub mod attempts;
pub mod credentials;
pub mod passwords;
pub mod rescue;
pub mod users;
