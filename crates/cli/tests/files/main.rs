//! The program as a user runs it, in everything that needs neither root nor a database.

mod arrows;
mod bad_input;
mod client_files;
mod clients;
mod contract;
mod cpu;
mod damage;
mod decode;
mod diff;
mod doctor;
mod escaping;
mod events;
mod export;
mod figures;
mod filters;
mod finds;
mod functions;
mod guard;
mod heat;
mod hosts;
mod inputs;
mod lab_encryption;
mod lab_io;
mod lab_kernel;
mod limits;
mod long;
mod manuals;
mod matrix;
mod metrics;
#[path = "../../../../fuzz/src/mutation.rs"]
mod mutation;
mod net_model;
mod net_packets;
mod net_probe;
mod oracle;
mod output;
mod program;
// Public, because these tests use only some of the builder.
#[path = "../../../analysis/tests/fold/recording.rs"]
pub mod recording;
mod rotation;
#[path = "../../../analysis/tests/fold/sampled.rs"]
mod sampled;
mod serve;
mod shown;
mod snap;
#[path = "../live/rig/tmux.rs"]
mod tmux;
mod top;
mod usage;
mod versions;
