//! The CPUs whose files can be read.

use super::structures::{EM_AARCH64, EM_X86_64, R_AARCH64_ABS64, R_X86_64_64};

/// What an ELF file is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    Aarch64,
}

impl Machine {
    /// The CPU that runs this code.
    #[cfg(target_arch = "x86_64")]
    pub const NATIVE: Self = Self::X86_64;
    /// The CPU that runs this code.
    #[cfg(target_arch = "aarch64")]
    pub const NATIVE: Self = Self::Aarch64;

    /// Its `e_machine`.
    pub const fn number(self) -> u16 {
        match self {
            Self::X86_64 => EM_X86_64,
            Self::Aarch64 => EM_AARCH64,
        }
    }

    /// The kind of relocation that stores a symbol's address.
    pub const fn absolute_relocation(self) -> u64 {
        match self {
            Self::X86_64 => R_X86_64_64,
            Self::Aarch64 => R_AARCH64_ABS64,
        }
    }

    /// The largest page that its kernels use. What is aligned to that can be mapped on all of them.
    pub const fn largest_page(self) -> u64 {
        match self {
            Self::X86_64 => 4 << 10,
            Self::Aarch64 => 64 << 10,
        }
    }

    /// Rounds an address down to [`Self::largest_page`].
    pub const fn floor(self, address: u64) -> u64 {
        address & !(self.largest_page() - 1)
    }

    /// Rounds an address up to [`Self::largest_page`].
    pub const fn ceiling(self, address: u64) -> u64 {
        self.floor(address.wrapping_add(self.largest_page() - 1))
    }
}
