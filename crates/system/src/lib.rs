//! What hullwright uses of the host that it runs on: the state folder, locks, the log, the clock and random bytes.

pub mod log;
mod log_file;
mod state;
mod wait;

pub use log_file::LogFile;
pub use state::{Journal, Lock, StateDir, wait_for_lock, write_atomically};
pub use wait::{GaveUp, Probe, wait_until};

/// `bytes` random bytes from the operating system, in hex.
pub fn random_hex(bytes: usize) -> anyhow::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random)?;
    Ok(hex::encode(random))
}
