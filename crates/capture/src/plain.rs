//! The probes' C records as bytes.

/// # Safety
/// The type is `repr(C)`, has no hidden padding, and is made of integers alone.
pub(crate) unsafe trait Plain: Copy {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let own = bytes.split_off(..size_of::<Self>())?;
        // SAFETY: `own` has the type's size, and any bytes are a value of it.
        Some(unsafe { own.as_ptr().cast::<Self>().read_unaligned() })
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: without padding, every byte is initialised.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), size_of::<Self>()) }
    }
}
