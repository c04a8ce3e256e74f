//! Decompression into memory that the caller provides, so that it needs no allocator.

use core::mem::MaybeUninit;

use crate::{Codec, Entry, Error, Kind, Result};

/// The number of `u64` words of scratch memory that decompression needs.
pub const WORKSPACE_SIZE: usize = 24 * 1024;

/// Scratch memory for decompression.
pub type Workspace = [MaybeUninit<u64>; WORKSPACE_SIZE];

const DAMAGED: Error = Error::Damaged("compressed data");

impl Entry<'_> {
    /// Fills `output`, which must have the file's size, with its contents.
    pub fn read_into(
        self,
        output: &mut [MaybeUninit<u8>],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let stored = self.stored();
        match self.kind() {
            Kind::File(Codec::Zstd | Codec::ZstdChunks) => {
                decompress(stored, &[], output, workspace)
            }
            Kind::File(Codec::ZstdDictionary) => {
                decompress(stored, self.index.dictionary, output, workspace)
            }
            Kind::File(Codec::Lz4) => decompress_block(stored, output),
            Kind::File(Codec::Raw) if stored.len() == output.len() => {
                // SAFETY: the lengths are equal, and a shared and an exclusive slice cannot
                // overlap.
                unsafe {
                    stored
                        .as_ptr()
                        .copy_to_nonoverlapping(output.as_mut_ptr().cast(), stored.len())
                };
                Ok(())
            }
            _ => Err(DAMAGED),
        }
    }

    /// Fills `output` from a [`Codec::ZstdChunks`] file. The range from `offset` must be made of
    /// whole chunks.
    pub fn read_chunks(
        self,
        offset: u64,
        output: &mut [MaybeUninit<u8>],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let size = self.chunk_size().ok_or(DAMAGED)?.bytes() as usize;
        let frames = self.chunk_frames(offset as usize / size, output.len().div_ceil(size));
        decompress(frames.ok_or(DAMAGED)?, &[], output, workspace)
    }
}

fn decompress_block(block: &[u8], output: &mut [MaybeUninit<u8>]) -> Result<()> {
    output.fill(MaybeUninit::new(0));
    // SAFETY: every byte has just been written.
    let output = unsafe { &mut *(core::ptr::from_mut(output) as *mut [u8]) };
    match lz4_flex::block::decompress_into(block, output) {
        Ok(written) if written == output.len() => Ok(()),
        _ => Err(DAMAGED),
    }
}

fn decompress(
    frames: &[u8],
    dictionary: &[u8],
    output: &mut [MaybeUninit<u8>],
    workspace: &mut Workspace,
) -> Result<()> {
    // SAFETY: each pointer is passed with the length of its slice, and the workspace is aligned to
    // 8.
    let written = unsafe {
        let context =
            zstd_sys::ZSTD_initStaticDCtx(workspace.as_mut_ptr().cast(), size_of_val(workspace));
        if context.is_null() {
            return Err(DAMAGED);
        }
        zstd_sys::ZSTD_decompress_usingDict(
            context,
            output.as_mut_ptr().cast(),
            output.len(),
            frames.as_ptr().cast(),
            frames.len(),
            dictionary.as_ptr().cast(),
            dictionary.len(),
        )
    };
    // zstd's error codes are near `usize::MAX`, which no slice's length is.
    if written == output.len() {
        Ok(())
    } else {
        Err(DAMAGED)
    }
}
