//! Which slots are given up.

const HOUR: i64 = 60 * 60;
/// What a slot counts for at least, which limits their number.
pub const SMALLEST_SIZE: u64 = 1 << 20;

/// What to evict. A slot that a running process uses always stays.
#[derive(Clone, Copy)]
pub struct Policy {
    /// A slot that has been idle for this many seconds goes.
    pub lifetime: i64,
    /// While the slots take more bytes than this, the one that was used longest ago goes.
    pub size_limit: u64,
    /// But not until it has been idle for this long, or two large apps would evict each other.
    pub grace: i64,
}

impl Policy {
    /// For after something has been added.
    pub const USUAL: Self = Self {
        lifetime: 30 * 24 * HOUR,
        size_limit: 1 << 30,
        grace: HOUR,
    };
    /// For when the disk is full.
    pub const ALL_UNUSED: Self = Self {
        size_limit: 0,
        grace: 0,
        ..Self::USUAL
    };
}
