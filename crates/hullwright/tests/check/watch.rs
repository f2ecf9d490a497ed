//! `check --watch`.

use std::io::{BufRead, BufReader, Lines};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::base::{commit, git};
use crate::cases;
use crate::lab::{Lab, Report, config_map, object, queue, queue_crd, text};
use crate::seal::running_in;

struct Watch {
    run: Child,
    progress: Lines<BufReader<ChildStderr>>,
    reports: Receiver<Value>,
}

impl Watch {
    fn start(mut command: Command) -> Self {
        command.args(["--watch", "--format", "json"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut run = command.spawn().unwrap();
        let (output, (sender, reports)) = (BufReader::new(run.stdout.take().unwrap()), channel());
        let documents = serde_json::Deserializer::from_reader(output).into_iter();
        std::thread::spawn(move || documents.flatten().try_for_each(|report| sender.send(report).ok()));
        Self { progress: BufReader::new(run.stderr.take().unwrap()).lines(), run, reports }
    }

    /// What it says up to a line with `words`.
    fn until(&mut self, words: &str) -> String {
        let mut said = String::new();
        while !said.contains(words) {
            said += &(self.progress.next().unwrap_or_else(|| panic!("it ended after {said}")).unwrap() + "\n");
        }
        said
    }

    /// The next report that `fits`, and whether its server stood ready. A slow test's save may be seen half done.
    fn report(&mut self, fits: impl Fn(&Value) -> bool) -> (Report, bool) {
        loop {
            let (said, report) = (self.until("waiting for a save"), self.reports.recv().unwrap());
            if fits(&report) {
                return (Report(report), said.contains("applying the change") && !said.contains("starting a"));
            }
        }
    }

    /// The next report whose diff has `words`.
    fn report_with(&mut self, words: &str) -> (Report, bool) {
        self.report(|report| report["diff"].to_string().contains(words))
    }

    fn interrupt(mut self, lab: &Lab) {
        kill_process(Pid::from_child(&self.run), Signal::INT).unwrap();
        assert_eq!(self.run.wait().unwrap().code(), Some(0));
        assert_eq!(lab.leftovers(), Vec::<PathBuf>::new());
        if cfg!(target_os = "linux") {
            assert_eq!(running_in(&lab.files.path("tmp").canonicalize().unwrap()), Vec::<String>::new());
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.run.kill().and_then(|()| self.run.wait());
    }
}

#[test]
fn follows_saves_faults_and_the_base() {
    let lab = Lab::new();
    let project = "{version: 1, name: lab, workloads: {app: {path: app}}}";
    let objects = |fixed: &str, free: &str| {
        config_map("fixed", &format!("immutable: true\ndata: {{a: {fixed}}}"))
            + &config_map("free", &format!("data: {{a: {free}}}"))
    };
    lab.after("hullwright.yaml", project).after("app/all.yaml", &objects("one", "one"));
    git(&lab, "after", &["init", "--initial-branch=main"]);
    commit(&lab);
    git(&lab, "after", &["switch", "--create", "feature"]);
    lab.after("app/all.yaml", &objects("one", "first"));
    let mut watch = Watch::start(lab.command(&["-C", "after", "check"]));
    assert_eq!(watch.report_with("first").0.found(), [""; 0]);

    lab.after("hullwright.yaml", "{version: 1, name: lab, workloads: [");
    assert_eq!(watch.report(|report| report["units"].is_null()).0.list("findings")[0]["file"], "hullwright.yaml");

    lab.files.write("new.yaml", objects("second", "one"));
    fs_err::rename(lab.files.path("new.yaml"), lab.files.path("after/app/all.yaml")).unwrap();
    lab.after("hullwright.yaml", project);
    let (report, stood_ready) = watch.report_with("second");
    assert_eq!((report.found(), stood_ready), (vec!["refused ConfigMap/fixed".to_owned()], true));

    // No file changes from here on.
    commit(&lab);
    git(&lab, "after", &["branch", "--force", "main"]);
    let (moved, _) = watch.report(|new| new["base"] != report.0["base"]);
    assert_eq!((moved.found().len(), text(&moved.unit("workload/app")["status"])), (0, "unchanged"));
    watch.interrupt(&lab);
}

/// Each save is of the same units as the one before, and needs something else of the server or of the base.
#[test]
fn nothing_that_stood_ready_is_used_for_a_save_that_needs_another() {
    let lab = Lab::new();
    let workloads = "crds: {path: crds.yaml}, app: {path: app.yaml}, \
                     web: {chart: web, repo: 'https://charts.invalid', version: 1.0.0}";
    let publish = |version: &str| {
        let folder = format!("charts/web-{version}");
        lab.files.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: web\nversion: {version}\n"));
        let fixed = config_map("fixed", "immutable: true\ndata: {a: {{ .Chart.Version | quote }}}");
        lab.files.write(&format!("{folder}/templates/all.yaml"), fixed);
    };
    let service = |name| object("v1", "Service", name, "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}");
    let save =
        |mark: &str, more: &str| lab.after("app.yaml", &(config_map("mark", &format!("data: {{a: {mark}}}")) + more));
    lab.after("hullwright.yaml", &format!("{{version: 1, name: lab, workloads: {{{workloads}}}}}"));
    save("none", "").after("crds.yaml", &(queue_crd() + &service("first")));
    git(&lab, "after", &["init", "--initial-branch=main"]);
    commit(&lab);
    publish("2.0.0");
    save("begun", "").change("hullwright.yaml", "1.0.0", "2.0.0");
    let charts = format!("--charts={}", lab.files.path("charts").display());
    let command = || lab.command(&["-C", "after", &charts, "check"]);
    let mut watch = Watch::start(command());
    assert_eq!(watch.report_with("begun").0.found(), [""; 0]);

    publish("1.0.0");
    for (mark, more, refused) in [
        ("upgraded", String::new(), "ConfigMap/fixed"),
        ("kinded", queue("jobs", 10), "Queue/jobs"),
        ("crowded", queue("jobs", 9) + &service("second"), "Service/second"),
    ] {
        save(mark, &more);
        let (report, _) = watch.report_with(mark);
        assert!(report.found().contains(&format!("refused {refused}")), "{mark}: {:?}", report.found());
        let fresh = command().args(["--format", "json"]).output().unwrap().stdout;
        assert_eq!(report.0, serde_json::from_slice::<Value>(&fresh).unwrap(), "{mark}");
    }
    watch.interrupt(&lab);
}

/// Changes `size` cases at a time, in a seeded order, and compares each report with that of a check of its own.
fn agrees_with_fresh_checks(applier: &str, size: usize, rounds: usize) {
    let (lab, mut all) = (Lab::new(), cases::all(applier));
    let seed = std::env::var("HULLWRIGHT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    fastrand::Rng::with_seed(seed).shuffle(&mut all);
    all.truncate(size.saturating_mul(rounds));
    let write = |side: &str, round: Option<usize>, mark: &str| {
        let version = |(at, case)| (case, if Some(at / size) == round { "after" } else { "before" });
        cases::write_project(&lab, side, applier, all.iter().enumerate().map(version));
        let marked = "\"workloads\": {\n    \"mark\": {\"path\": \"mark.yaml\"},";
        lab.files.edit(&format!("{side}/hullwright.yaml"), "\"workloads\": {", marked);
        lab.files.write(&format!("{side}/mark.yaml"), config_map("mark", &format!("data: {{a: {mark}}}")));
    };
    let command = || lab.command(&["-C", "after", "check", "--base-dir", "before"]);
    write("before", None, "none");
    write("after", Some(0), "begun0");
    let mut watch = Watch::start(command());
    for round in 0..all.len().div_ceil(size) {
        // What stands ready is for the cases of the round before, and then for these.
        let (first, _) = watch.report_with(&format!("begun{round}"));
        write("after", Some(round), &format!("saved{round}"));
        let (second, stood_ready) = watch.report_with(&format!("saved{round}"));
        let fresh: Value =
            serde_json::from_slice(&command().args(["--format", "json"]).output().unwrap().stdout).unwrap();
        let names: Vec<_> = all.iter().skip(round * size).take(size).map(|case| &case.name).collect();
        assert!(stood_ready && second.list("diff").len() > 1, "{applier}, {names:?}");
        assert_eq!(second.0, fresh, "{applier}, {names:?}");
        assert_eq!([&first.0["findings"], &first.0["units"]], [&fresh["findings"], &fresh["units"]], "{names:?}");
        if (round + 1) * size < all.len() {
            write("after", Some(round + 1), &format!("begun{}", round + 1));
        }
    }
    watch.interrupt(&lab);
}

#[test]
fn a_server_that_stood_ready_judges_a_sample_as_a_fresh_one() {
    agrees_with_fresh_checks("helm4", 3, 1);
}

#[test]
#[ignore = "takes minutes"]
fn long_a_server_that_stood_ready_judges_all_cases_as_a_fresh_one() {
    for applier in ["client", "server", "helm3", "helm4"] {
        agrees_with_fresh_checks(applier, 7, usize::MAX);
    }
}
