//! The lock file that commit 559002f wrote is still followed.

use crate::repo::*;
use crate::servers::FileServer;

/// Each source has moved on to 1.1.0 since.
#[test]
fn a_lock_file_holds_a_chart_an_artifact_and_a_commit() {
    let (server, repo) = (FileServer::start(None), Repo::new());
    server.files.unpack("lock-file.tar.gz");
    repo.tool("cp", &["-R", server.files.path("served/.").to_str().unwrap(), server.files.root().to_str().unwrap()]);
    for file in ["hullwright.yaml", "hullwright.lock", "cluster/all.yaml"] {
        let text = server.files.read(&format!("project/{file}"));
        repo.write(file, text.replace("127.0.0.1:8080", server.url.trim_start_matches("http://")));
    }
    let versions = |args: &[&str]| {
        let report = repo.render(args);
        ["repository", "registry", "other"].map(|unit| report.finds(&[]).objects(unit)[0]["data"]["version"].clone())
    };
    let written = repo.read("hullwright.lock");
    assert_eq!(versions(&[]), ["1.0.0"; 3]);
    assert_eq!(repo.read("hullwright.lock"), written);
    assert_eq!(versions(&["--update"]), ["1.1.0"; 3]);
}
