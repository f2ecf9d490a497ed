//! Running programs, and the cache of downloaded ones, against a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use engine::{Events, Refusal};
use programs::{Build, Command, KubernetesPart, Program, Programs, Settings};

const SCRIPT: &str = "#!/bin/sh\necho served\n";

/// Answers each request with what `answer` makes of its path and of how often that was asked for.
fn serve<A: AsRef<[u8]>>(answer: impl Fn(&str, usize) -> A + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, asked) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let log = asked.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap().to_owned();
            let times = log.lock().unwrap().iter().filter(|earlier| **earlier == path).count();
            log.lock().unwrap().push(path.clone());
            let _ = stream.write_all(answer(&path, times).as_ref());
        }
    });
    (address, asked)
}

fn ok(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn release(path: &str) -> String {
    if path.ends_with(".sha256") { ok(&engine::sha256(SCRIPT)) } else { ok(SCRIPT) }
}

fn store(cache: &tempfile::TempDir, mirror: &str, offline: bool) -> Programs {
    let settings = Settings {
        cache: cache.path().to_owned(),
        channel: mirror.to_owned(),
        kubernetes_releases: mirror.to_owned(),
        github: String::new(),
        builds_mirror: (!mirror.is_empty()).then(|| mirror.to_owned()),
        offline,
    };
    Programs::new(settings, Events::default())
}

fn unpinned_kubectl() -> Program {
    Program::Kubernetes(KubernetesPart::Kubectl, "1.99.0".parse().unwrap())
}

#[tokio::test]
async fn two_users_of_one_cache_download_once() {
    let (cache, (mirror, asked)) = (tempfile::tempdir().unwrap(), serve(|path, _| release(path)));
    let (one, other) = (store(&cache, &mirror, false), store(&cache, &mirror, false));
    let (first, second) = tokio::try_join!(one.path(unpinned_kubectl()), other.path(unpinned_kubectl())).unwrap();
    assert_eq!((&first, fs_err::read_to_string(&first).unwrap().as_str()), (&second, SCRIPT));
    assert_eq!(asked.lock().unwrap().len(), 2, "the digest and the program");
    assert_eq!(store(&cache, &mirror, true).path(unpinned_kubectl()).await.unwrap(), first);
}

#[tokio::test]
async fn a_broken_connection_and_an_interrupted_run_leave_no_half_program() {
    let cut_off_at_first = |path: &str, times| release(path).replace(if times == 0 { "served\n" } else { "\0" }, "");
    let (cache, (mirror, asked)) = (tempfile::tempdir().unwrap(), serve(cut_off_at_first));
    let left_over = cache.path().join("programs/kubectl-1.99.0.partial");
    fs_err::create_dir_all(left_over.join("bin")).unwrap();
    fs_err::write(left_over.join("bin/kubectl"), "#!/bi").unwrap();
    let file = store(&cache, &mirror, false).path(unpinned_kubectl()).await.unwrap();
    assert_eq!(fs_err::read_to_string(file).unwrap(), SCRIPT);
    assert_eq!(asked.lock().unwrap().len(), 3);
    assert!(!left_over.exists());
}

#[tokio::test]
async fn a_429_is_waited_out_unless_that_takes_too_long() {
    let busy = |seconds| format!("HTTP/1.1 429 -\r\nRetry-After: {seconds}\r\nConnection: close\r\n\r\n");
    let (cache, (mirror, asked)) = (tempfile::tempdir().unwrap(), serve(move |_, _| busy(3600)));
    let error = store(&cache, &mirror, false).path(unpinned_kubectl()).await.unwrap_err();
    assert!(error.to_string().contains("429 Too Many Requests for longer than the 60 s"), "{error}");
    assert_eq!(asked.lock().unwrap().len(), 1);
    let (mirror, _) = serve(move |path, times| if times == 0 { busy(0) } else { release(path) });
    store(&cache, &mirror, false).path(unpinned_kubectl()).await.unwrap();
}

#[tokio::test]
async fn what_differs_from_its_pin_is_refused_and_not_kept() {
    let (cache, (mirror, _)) = (tempfile::tempdir().unwrap(), serve(|_, _| ok("something else")));
    let programs = store(&cache, &mirror.replace("//", "//user:password@"), false);
    let error = programs.path(Program::Kustomize).await.unwrap_err();
    let finding = &Refusal::within(&error).unwrap().findings[0];
    assert_eq!(finding.rule, "corrupt-download");
    assert!(!finding.message.contains("password"), "{finding:?}");
    assert_eq!(programs.at_hand(&Program::Kustomize), None);
}

#[tokio::test]
async fn offline_asks_nobody() {
    let (cache, (mirror, asked)) = (tempfile::tempdir().unwrap(), serve(|path, _| release(path)));
    let error = store(&cache, &mirror, true).path(Program::Helm4).await.unwrap_err();
    assert!(error.to_string().contains("HULLWRIGHT_HELM4"), "{error}");
    assert!(asked.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_mac_gets_its_own_kubectl_and_gives_nodes_theirs() {
    let (cache, (mirror, asked)) = (tempfile::tempdir().unwrap(), serve(|path, _| release(path)));
    let mac = store(&cache, &mirror, false).on_platform("osx-arm64");
    let version: semver::Version = "1.99.0".parse().unwrap();
    let error = mac.path(Program::Kubernetes(KubernetesPart::ApiServer, version.clone())).await.unwrap_err();
    assert!(error.to_string().contains("no download of kube-apiserver 1.99.0 for osx-arm64"), "{error}");
    assert!(Refusal::within(&error).unwrap().to_string().contains("HULLWRIGHT_KUBE_APISERVER"));

    let own = mac.path(unpinned_kubectl()).await.unwrap();
    assert!(!mac.official_node_programs(&version, "amd64", None).await.unwrap().contains(&own));
    let mut asked = asked.lock().unwrap().clone();
    asked.retain(|path| !path.ends_with(".sha256"));
    asked.sort();
    let expected = ["darwin/arm64/kubectl", "linux/amd64/kubeadm", "linux/amd64/kubectl", "linux/amd64/kubelet"];
    assert_eq!(asked, expected.map(|file| format!("/v1.99.0/bin/{file}")));
}

#[test]
fn all_four_platforms_have_every_program_that_a_host_runs() {
    let cache = tempfile::tempdir().unwrap();
    let kubernetes = |part, version: &str| Program::Kubernetes(part, version.parse().unwrap());
    let servers = ["1.33.4", "1.34.3"].map(|version| kubernetes(KubernetesPart::ApiServer, version));
    let exact = [Program::Helm3, Program::Helm4, Program::Kustomize, Program::Sops, Program::OpenTofu];
    for platform in ["linux-64", "linux-aarch64", "osx-64", "osx-arm64"] {
        let programs = store(&cache, "", true).on_platform(platform);
        for program in exact.iter().chain(&servers).chain(&[Program::Etcd, unpinned_kubectl()]) {
            assert!(programs.obstacle(program).is_none(), "{platform} lacks {program}");
        }
        let expected = if platform.starts_with("osx") { ["1.33.0", "1.34.1"] } else { ["1.33.4", "1.34.3"] };
        assert_eq!(servers.each_ref().map(|server| programs.version(server)), expected);
    }
}

#[tokio::test]
async fn a_mirror_of_the_makers_builds_is_held_to_their_pins() {
    let (cache, (mirror, asked)) = (tempfile::tempdir().unwrap(), serve(|_, _| ok(SCRIPT)));
    let complaint = async |offline| {
        let mac = store(&cache, &format!("{mirror}/builds/"), offline).on_platform("osx-arm64");
        mac.path(Program::Etcd).await.unwrap_err().to_string()
    };
    assert!(complaint(false).await.contains("is corrupt"));
    assert!(complaint(true).await.contains("etcd 3.6.4 is not in the cache"));
    assert_eq!(*asked.lock().unwrap(), ["/builds/envtest-v1.34.1-darwin-arm64.tar.gz"]);
}

#[tokio::test]
async fn a_makers_build_gives_its_programs_whatever_its_wrapping() {
    let folder = tempfile::tempdir().unwrap();
    let wrap = format!(
        "mkdir -p in/one && printf '{SCRIPT}' | tee in/one/one in/two in/other >one.bare && cp one.bare one
        tar -czf both.tar.gz in && bsdtar -acf one.zip one"
    );
    let sh = |script: String| Command::new("sh").args(["-ec", &script]).current_dir(folder.path());
    sh(wrap).run().await.unwrap();
    let served = folder.path().to_owned();
    let (address, _) = serve(move |path, _| {
        [b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_vec(), fs_err::read(served.join(&path[1..])).unwrap()]
            .concat()
    });
    let store = store(&folder, "", false);
    for (file, programs, bits) in
        [("both.tar.gz", "one=1,two=2", 512), ("one.zip", "one=1", 256), ("one.bare", "one=1", 256)]
    {
        let sum = sh(format!("sha{bits}sum {file}")).run().await.unwrap();
        let (url, into) = (format!("{address}/{file}"), folder.path().join(format!("from-{file}")));
        let build = Build { programs, url: &url, digest: &sum[..bits / 4] };

        let error = store.fetch_build(Build { digest: &"0".repeat(bits / 4), ..build }, &into).await.unwrap_err();
        assert!(error.to_string().contains(&format!("its SHA-{bits} is {}", build.digest)), "{error}");
        assert!(!into.exists());

        store.fetch_build(build, &into).await.unwrap();
        let ran = sh(format!("for program in $(find from-{file} -type f); do $program; done")).run().await.unwrap();
        assert_eq!(ran.lines().collect::<Vec<_>>(), vec!["served"; programs.split(',').count()], "{file}");
    }
}

#[tokio::test]
async fn both_package_formats_unpack_to_the_pinned_version() {
    let programs = Programs::from_env().unwrap();
    for (program, flag) in [(Program::Etcd, "--version"), (Program::Kustomize, "version")] {
        let printed = Command::new(programs.path(program.clone()).await.unwrap()).arg(flag).run().await.unwrap();
        assert!(printed.contains(&program.version()), "{program} printed {printed}");
    }
}

#[tokio::test]
async fn a_call_is_bounded_and_its_complaint_masked() {
    engine::secrets::register("correct-horse");
    let fails = |call: Command| async { call.run().await.unwrap_err().to_string() };
    assert_eq!(
        fails(Command::new("sh").args(["-c", "cat >&2; exit 3"]).stdin("bad correct-horse")).await,
        "sh failed: bad ***"
    );
    assert!(
        fails(Command::new("sleep").arg("600").timeout(Duration::from_millis(10))).await.contains("did not finish")
    );
    assert!(fails(Command::new("yes").output_limit(1 << 20)).await.contains("more than 1 MiB"));
    let large = "x".repeat(4 << 20);
    assert_eq!(Command::new("cat").stdin(large.clone()).run().await.unwrap(), large);
}

#[tokio::test]
async fn a_damaged_program_is_fetched_again_and_never_run() {
    let (cache, (mirror, _)) = (tempfile::tempdir().unwrap(), serve(|path, _| release(path)));
    let (online, offline) = (store(&cache, &mirror, false), store(&cache, &mirror, true));
    let file = online.path(unpinned_kubectl()).await.unwrap();
    for damaged in ["", &SCRIPT[..9], &SCRIPT.replace("served", "SERVED")] {
        fs_err::write(&file, damaged).unwrap();
        assert!(offline.path(unpinned_kubectl()).await.unwrap_err().to_string().contains("damaged"));
        assert_eq!(fs_err::read_to_string(online.path(unpinned_kubectl()).await.unwrap()).unwrap(), SCRIPT);
    }
    // As when a CI job's cache is restored: the same bytes, in new files.
    fs_err::write(&file, SCRIPT).unwrap();
    assert_eq!(offline.path(unpinned_kubectl()).await.unwrap(), file);
}
