//! The rehearsal that `plan` and `apply` run before a cluster exists.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use engine::{Events, Finding};

use crate::bench::{Folder, config_map};

/// The findings, and whether it took a server to get them.
async fn rehearse(files: &Folder) -> (Vec<Finding>, bool) {
    let (project, rendered) = files.render().await;
    let started = Arc::new(AtomicBool::new(false));
    let flag = started.clone();
    let progress = Events::default().with(move |_| flag.store(true, Ordering::Relaxed)).progress("rehearsal");
    let findings = check::rehearse_first_install(&project, &files.programs, &rendered, &progress).await.unwrap();
    (findings, started.load(Ordering::Relaxed))
}

#[tokio::test]
async fn is_cached_by_its_inputs() {
    let files = Folder::new();
    assert_eq!(rehearse(files.workloads("{}")).await, (Vec::new(), false));
    files.workloads("{app: {chart: ./chart}}").chart(&config_map("Bad", "one"));
    let (findings, started) = rehearse(&files).await;
    assert!(started && findings[0].is_error() && findings[0].object.as_deref() == Some("ConfigMap/Bad"));
    assert_eq!(rehearse(&files).await, (findings, false));
    files.workloads("{app: {chart: ./chart}}\ncheck: {ignore: [{rule: refused, reason: a test}]}");
    assert_eq!(rehearse(&files).await, (Vec::new(), true));
}
