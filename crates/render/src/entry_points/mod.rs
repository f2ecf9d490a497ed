//! Entry points: following Flux's and Argo CD's declarations from one unit to the next.

mod discover;
mod earlier;
mod entry;
mod misspelt;
mod order;
mod synced;
mod walk;

pub(crate) use discover::kind_of;
pub use discover::{EntryPoint, entry_points};
pub(crate) use entry::Entry;
pub(crate) use walk::walk;
