//! Planning a change to an environment, and running it.

mod dry_run;
mod pending;
mod planning;
mod rounds;
mod world;

pub use pending::Change;
pub use rounds::Run;
