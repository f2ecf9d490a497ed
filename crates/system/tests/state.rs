//! The state folder.

use std::os::unix::fs::PermissionsExt;

use engine::{Action, Event, Refusal};
use system::StateDir;

#[test]
fn the_state_folder_is_private_ignored_and_locked() {
    let project = tempfile::tempdir().unwrap();
    let state = StateDir::open(project.path(), "prod").unwrap();
    assert!(!project.path().join(".hullwright").exists(), "looking must not create it");
    let lock = state.lock().unwrap();
    let refusal = state.lock().unwrap_err();
    assert!(Refusal::within(&refusal).unwrap().findings[0].message.contains(&std::process::id().to_string()));
    drop(lock);
    state.lock().unwrap();

    state.write("key", "secret").unwrap();
    state.journal().unwrap().record(&Event::Started { step: "a".into(), action: Action::Create });
    let mode = |name| fs_err::metadata(state.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("key"), mode("journal.jsonl")), (0o700, 0o600, 0o600));
    assert_eq!(state.read("../.gitignore").unwrap().unwrap(), "*\n");
    assert!(state.read("journal.jsonl").unwrap().unwrap().contains(r#""event":"started","step":"a""#));

    state.write("format", "2\n").unwrap();
    assert!(StateDir::open(project.path(), "prod").unwrap_err().to_string().contains("has format 2"));
}
