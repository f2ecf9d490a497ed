//! The Action's comment, against the part of GitHub's API that it uses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Run, Sandbox};
use crate::{command, in_checkout};

const COMMENTS: &str = "/repos/lab/home/issues/7/comments";

/// One pull request's comments. The token `job` is a workflow's, `fork` one that only reads, and `ada` a person's.
struct GitHub {
    url: String,
    comments: Arc<Mutex<Vec<Value>>>,
}

fn comment(id: usize, token: &str, body: &Value) -> Value {
    json!({"id": id, "body": body, "user": {"login": token, "type": if token == "job" { "Bot" } else { "User" }}})
}

fn answer(comments: &mut Vec<Value>, token: &str, method: &str, path: &str, sent: &str) -> Option<Value> {
    let body = || serde_json::from_str::<Value>(sent).unwrap()["body"].take();
    match (method, path) {
        ("GET", "/user") => (token == "ada").then(|| json!({"login": token})),
        ("GET", "/repos/lab/home/pulls/7") => Some(json!({"head": {"sha": "c0ffee"}})),
        ("GET", _) => {
            let page: usize = path.strip_prefix(COMMENTS)?.strip_prefix("?per_page=100&page=")?.parse().ok()?;
            Some(comments.chunks(100).nth(page - 1).unwrap_or_default().into())
        }
        _ if !["job", "ada"].contains(&token) => None,
        ("POST", COMMENTS) => {
            comments.push(comment(comments.len(), token, &body()));
            comments.last().cloned()
        }
        ("PATCH", _) => {
            let id: usize = path.strip_prefix("/repos/lab/home/issues/comments/")?.parse().ok()?;
            comments[id]["body"] = body();
            Some(comments[id].clone())
        }
        _ => None,
    }
}

impl GitHub {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let github = Self { url: format!("http://{}", listener.local_addr().unwrap()), comments: Arc::default() };
        let comments = github.comments.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let head =
                    Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
                let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or("0");
                let sent = std::io::read_to_string(reader.take(header("Content-Length: ").parse().unwrap())).unwrap();
                let (token, words) = (header("Authorization: Bearer "), Vec::from_iter(head[0].split(' ')));
                let (status, body) = answer(&mut comments.lock().unwrap(), token, words[0], words[1], &sent)
                    .map_or((403, json!({})), |body| (200, body));
                let _ = stream.write_all(format!("HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}").as_bytes());
            }
        });
        github
    }

    /// Runs the step, after a check of `directory` that has written `report`.
    fn step(&self, token: &str, directory: &str, report: &str) -> Run {
        self.step_with(&[("TOKEN", token), ("DIRECTORY", directory)], report)
    }

    fn step_with(&self, settings: &[(&str, &str)], report: &str) -> Run {
        let runner = Sandbox::new();
        let mut step = command(runner.write("report", report), in_checkout("scripts/action/comment"));
        step.envs([("GITHUB_API_URL", &self.url), ("GITHUB_SERVER_URL", &self.url)]);
        step.envs([("GITHUB_REPOSITORY", "lab/home"), ("GITHUB_WORKFLOW", "CI"), ("GITHUB_JOB", "check")]);
        step.envs([("GITHUB_RUN_ID", "1"), ("PULL_REQUEST", "7"), ("COMMIT", "c0ffee"), ("ARGUMENTS", "")]);
        step.envs([("TOKEN", "job"), ("DIRECTORY", "."), ("POSITION", "0"), ("REPORT", "report")]);
        Run::of(step.envs(settings.iter().copied())).exits(0)
    }

    /// The positions of the comments that have `text`.
    fn having(&self, text: &str) -> Vec<usize> {
        let comments = self.comments.lock().unwrap();
        (0..comments.len()).filter(|id| comments[*id]["body"].as_str().unwrap().contains(text)).collect()
    }
}

#[test]
fn each_check_keeps_one_comment_up_to_date() {
    let github = GitHub::start();
    github.comments.lock().unwrap().extend((0..100).map(|id| comment(id, "bob", &json!("Fine by me"))));
    github.step("job", ".", "first");
    let awkward = format!("second: \"$(true)\" \\n `é` %s\n{}", "long ".repeat(12_000));
    github.step("job", ".", &awkward);
    assert_eq!([github.having("first"), github.having(&awkward)], [vec![], vec![100]]);

    github.step("job", "staging", "another project");
    github.step("job", ".", "");
    assert_eq!([github.having("did not finish"), github.having("another project")], [[100], [101]]);
    assert_eq!(github.having("c0ffee"), [100, 101]);

    github.step_with(&[("COMMIT", "01d")], "late");
    github.step_with(&[("POSITION", "1")], "next in the matrix");
    assert_eq!([github.having("late"), github.having("next in the matrix")], [vec![], vec![102]]);
}

#[test]
fn only_the_tokens_own_comment_is_updated() {
    let github = GitHub::start();
    github.step("ada", ".", "one");
    github.step("job", ".", "two");
    github.step("job", ".", "three");
    github.step("ada", ".", "four");
    github.step("fork", ".", "five").says("::notice").says("pull-requests: write");
    assert_eq!(["hullwright", "four", "three"].map(|text| github.having(text)), [vec![0, 1], vec![0], vec![1]]);
}
