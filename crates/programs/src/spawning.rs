//! Starting programs from several threads.

use std::sync::{Mutex, PoisonError};

/// Runs `start`, which starts a program or makes a pipe, while no other thread does.
///
/// macOS marks a pipe as close-on-exec only after it has made it. A server that is started in between would hold another
/// program's pipe open for as long as it runs.
pub fn one_at_a_time<T>(start: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    start()
}
