//! A module's `.eh_frame`, which stripping leaves, since exceptions and thread cancellation need it.

use gimli::{
    BaseAddresses, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, NativeEndian, UnwindSection,
};

pub type Bytes<'a> = EndianSlice<'a, NativeEndian>;

pub struct CallFrames {
    entries: Vec<u8>,
    index: Vec<u8>,
    pub bases: BaseAddresses,
}

impl CallFrames {
    /// Takes the addresses and bytes of `.eh_frame` and `.eh_frame_hdr`.
    pub fn new(entries: Option<(u64, &[u8])>, index: Option<(u64, &[u8])>) -> Self {
        let ((entries_at, entries), (index_at, index)) =
            (entries.unwrap_or_default(), index.unwrap_or_default());
        let bases = BaseAddresses::default().set_eh_frame(entries_at).set_eh_frame_hdr(index_at);
        Self { entries: entries.to_vec(), index: index.to_vec(), bases }
    }

    pub fn section(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.entries, NativeEndian)
    }

    pub fn entry_at(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let (section, bases) = (self.section(), &self.bases);
        let index = EhFrameHdr::new(&self.index, NativeEndian).parse(bases, 8).ok();
        match index.as_ref().and_then(|index| index.table()) {
            Some(table) => table.fde_for_address(&section, bases, address, EhFrame::cie_from_offset).ok(),
            None => section.fde_for_address(bases, address, EhFrame::cie_from_offset).ok(),
        }
    }

    /// The start and size of the function there.
    pub fn extent_at(&self, address: u64) -> Option<(u64, u64)> {
        self.entry_at(address).map(|entry| (entry.initial_address(), entry.len()))
    }
}
