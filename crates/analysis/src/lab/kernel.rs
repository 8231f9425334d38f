//! What the kernel's basic services cost.
