//! New program headers and a new dynamic section for the interpreter, which make `ld.so` load our
//! libraries.

use core::fmt::Write;

use pyembed_format::elf::{
    DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_STRTAB, Dynamic, Elf, Hooks, PF_R, PF_W, PRELOAD_PREFIX,
    PT_BUNDLE, PT_DYNAMIC, PT_HOOKS, PT_PHDR, Segment,
};
use zerocopy::FromBytes;

use crate::system::{File, Text};

type Name = [u8; 32];

/// `PT_PHDR`, `PT_DYNAMIC`, `PT_BUNDLE` and `PT_HOOKS`.
const NEW_SEGMENTS: usize = 4;

/// All addresses in the tables are relative to the interpreter's bias, as `ld.so` expects.
pub struct Tables<'a> {
    python: &'a Elf<'a>,
    bias: u64,
    segments: &'static mut [Segment],
    /// What is not filled stays zero, which ends the section.
    dynamic: &'static mut [Dynamic],
    dynamic_count: usize,
    /// Room for the names of the preloads that are yet to be added.
    names: &'static mut [Name],
}

impl<'a> Tables<'a> {
    /// The memory that [`Self::within`] needs.
    pub fn size(python: &Elf, preload_count: usize) -> usize {
        let (segment_count, dynamic_count) = Self::counts(python, preload_count);
        segment_count * size_of::<Segment>()
            + dynamic_count * size_of::<Dynamic>()
            + preload_count * size_of::<Name>()
    }

    fn counts(python: &Elf, preload_count: usize) -> (usize, usize) {
        (
            python.segments.len() + NEW_SEGMENTS,
            preload_count + python.dynamic.len() + 1,
        )
    }

    /// `memory` must hold zeros.
    pub fn within(
        memory: &'static mut [u8],
        python: &'a Elf<'a>,
        bias: u64,
        preload_count: usize,
    ) -> Option<Self> {
        let (segment_count, dynamic_count) = Self::counts(python, preload_count);
        let (segments, rest) =
            <[Segment]>::mut_from_prefix_with_elems(memory, segment_count).ok()?;
        let (dynamic, rest) = <[Dynamic]>::mut_from_prefix_with_elems(rest, dynamic_count).ok()?;
        let (names, _) = rest.as_chunks_mut();
        Some(Self {
            python,
            bias,
            segments,
            dynamic,
            dynamic_count: 0,
            names,
        })
    }

    /// Makes the interpreter need the library in `file`, before any of its own.
    pub fn add_preload(&mut self, file: File) -> Option<()> {
        let name = self.names.split_off_first_mut()?;
        let mut text = Text {
            buffer: name,
            length: 0,
        };
        write!(text, "{PRELOAD_PREFIX}{}", file.0).ok()?;
        let offset = self
            .relative(name.as_ptr())
            .wrapping_sub(self.python.value(DT_STRTAB)?);
        self.push(Dynamic::new(DT_NEEDED, offset))
    }

    /// Returns the program headers to announce, and the dynamic section that they name.
    pub fn finish(
        mut self,
        bundle: &[u8],
        hooks: *const Hooks,
    ) -> Option<(&'static [Segment], &'static mut [Dynamic])> {
        // `$ORIGIN` would point beside the bundle. What it would have found is among the preloads.
        for entry in self.python.dynamic {
            let is_search_path = entry.tag == DT_RPATH || entry.tag == DT_RUNPATH;
            let is_needed_by_path =
                entry.tag == DT_NEEDED && self.python.string(entry.value.get()).contains(&b'/');
            if is_needed_by_path {
                let name = self.python.string(entry.value.get());
                let directory_length = name.iter().rposition(|&byte| byte == b'/')? + 1;
                self.push(Dynamic::new(
                    DT_NEEDED,
                    entry.value.get() + directory_length as u64,
                ))?;
            } else if !is_search_path {
                self.push(*entry)?;
            }
        }

        let own = self.describe(
            PT_PHDR,
            self.segments.as_ptr().cast(),
            size_of_val(self.segments),
        );
        let dynamic = self.describe(
            PT_DYNAMIC,
            self.dynamic.as_ptr().cast(),
            size_of_val(self.dynamic),
        );
        let bundle = self.describe(PT_BUNDLE, bundle.as_ptr(), bundle.len());
        let hooks = self.describe(PT_HOOKS, hooks.cast(), size_of::<Hooks>());
        let kept = self
            .python
            .segments
            .iter()
            .filter(|segment| segment.kind != PT_PHDR && segment.kind != PT_DYNAMIC);
        let mut count = 0;
        for segment in [&own]
            .into_iter()
            .chain(kept)
            .chain([&dynamic, &bundle, &hooks])
        {
            *self.segments.get_mut(count)? = *segment;
            count += 1;
        }
        Some((self.segments.get(..count)?, self.dynamic))
    }

    fn push(&mut self, entry: Dynamic) -> Option<()> {
        *self.dynamic.get_mut(self.dynamic_count)? = entry;
        self.dynamic_count += 1;
        Some(())
    }

    fn relative(&self, address: *const u8) -> u64 {
        (address as u64).wrapping_sub(self.bias)
    }

    fn describe(&self, kind: u32, start: *const u8, size: usize) -> Segment {
        Segment::new(kind, PF_R | PF_W, 0, self.relative(start), size as u64)
    }
}
