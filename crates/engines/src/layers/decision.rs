//! Whose cost a stack is. The innermost layer has it, unless one further out caused that work.

use waitscope_model::{Frame, Layer, Layer::*, LayerPath};

/// `frames` are outermost first.
pub fn decide(frames: &[Frame]) -> LayerPath {
    frames.iter().filter_map(|frame| frame.layer).fold(LayerPath::default(), |path, inner| {
        if absorbs(path.part.unwrap_or(path.layer), inner) {
            path
        } else if owns(path.layer, inner) {
            LayerPath { part: Some(inner).filter(|&it| it != path.layer), ..path }
        } else {
            LayerPath { layer: inner, part: None }
        }
    })
}

/// The inner one is only a means, and not worth telling apart.
fn absorbs(outer: Layer, inner: Layer) -> bool {
    let is_plumbing = matches!(inner, Memory | Locks | Clock | Scheduler);
    match outer {
        Tracing => inner != Scheduler,
        // Every library tidies up then, which is none of its own work.
        Exit => inner != Tracing,
        Jit => is_plumbing || inner == KernelIo,
        BlockChecking => !matches!(inner, Scheduler | Network | Tracing),
        Network => is_plumbing || inner == KernelIo,
        KernelIo | Memory | Locks | Scheduler | Clock => is_plumbing,
        _ => false,
    }
}

/// The inner one is a part of the outer one's cost: without that, it would not have run.
fn owns(outer: Layer, inner: Layer) -> bool {
    match outer {
        // Interrupts and other processes would have come, and bytes been sent and fetched, all the same.
        _ if matches!(inner, Scheduler | Network | Tracing | Exit) => false,
        Encryption => !matches!(inner, Execute | Parse),
        Compression => !matches!(inner, Execute | Parse | Encryption),
        Parse => !matches!(inner, Encryption | Compression),
        Log => matches!(inner, Log | Memory | Locks | Clock | KernelIo),
        _ => false,
    }
}
