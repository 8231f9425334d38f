use crate::VERSION;

/// Why reading stopped. Damage that can be skipped is a `Loss` record instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the capture has format version {found}, and this waitscope reads only up to version {VERSION}. \
         Upgrade waitscope to open it"
    )]
    NewerVersion { found: u32 },
    #[error(
        "the capture holds no readable records: it was cut off or damaged before the first of them. \
         Copy it again from the host that recorded it, or record again"
    )]
    NothingReadable,
    #[error(
        "the capture is full of chunks that overlap and fail their checksums, which no damage explains. Copy it \
         again from the host that recorded it"
    )]
    FalseChunks,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
