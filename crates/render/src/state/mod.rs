//! The state of one run, and of one unit while it renders.

mod apis;
mod builder;
mod options;
mod renderer;
mod twins;

pub(crate) use apis::InstalledApis;
pub(crate) use builder::{Finished, UnitBuilder};
pub use options::Options;
pub(crate) use renderer::{Renderer, in_parallel};
pub(crate) use twins::Pairing;
pub use twins::Twins;
