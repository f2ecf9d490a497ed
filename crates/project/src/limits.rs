//! How large a project may be. `docs/reference/limits.md` lists these for users.

pub(crate) const LARGEST_FILE: usize = 4 << 20;
/// What all uses of variables and outputs may add up to, against a file that multiplies a large one.
pub(crate) const MOST_EXPANDED: usize = 16 << 20;
pub(crate) const LARGEST_POOL: u32 = 1000;
/// Nobody reads more, and each costs a pass over the file.
pub(crate) const MOST_FAULTS: usize = 100;
