//! Faults of the recorder, the server and the host, under a load whose every result is checked.

mod churn;
mod clock;
mod crashes;
mod load;
mod recorders;
mod soak;
mod stalls;
mod untrusted;

pub use churn::*;
pub use clock::*;
pub use crashes::*;
pub use recorders::*;
pub use soak::*;
pub use stalls::*;
pub use untrusted::*;
