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
        BlockChecking => true,
        Network => is_plumbing || inner == KernelIo,
        KernelIo | Memory | Locks | Scheduler | Clock => is_plumbing,
        _ => false,
    }
}

/// The inner one is a part of the outer one's cost: without that, it would not have run.
fn owns(outer: Layer, inner: Layer) -> bool {
    match outer {
        // The bytes would have been fetched and sent all the same.
        Encryption => !matches!(inner, Network | Execute | Parse),
        Compression => !matches!(inner, Network | Execute | Parse | Encryption),
        Parse => !matches!(inner, Encryption | Compression),
        Log => matches!(inner, Log | Memory | Locks | Clock | Scheduler | KernelIo),
        _ => false,
    }
}
