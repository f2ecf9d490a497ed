//! Servers on loopback, which end with the test.
#![allow(dead_code, reason = "each suite uses its own part of this")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use crate::support::Sandbox;

/// Serves a folder: a chart repository, or a git repository by git's plain HTTP protocol.
pub struct FileServer {
    pub url: String,
    pub files: Sandbox,
    asked: Arc<Mutex<Vec<String>>>,
}

impl FileServer {
    /// With `authorization`, all but `/token` needs that header.
    pub fn start(authorization: Option<&'static str>) -> Self {
        Self::busy(authorization, |_| None)
    }

    /// The same, but it answers 429 where `retry_after` makes that header of the number of earlier requests.
    pub fn busy(authorization: Option<&'static str>, retry_after: fn(usize) -> Option<u32>) -> Self {
        let (listener, files) = (TcpListener::bind("127.0.0.1:0").unwrap(), Sandbox::new());
        let (url, asked) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let (root, log, realm) = (files.root().to_owned(), asked.clone(), format!("{url}/token"));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let head: Vec<_> =
                    reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { continue };
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let sent = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
                let wait = retry_after(log.lock().unwrap().len());
                log.lock().unwrap().push(format!("{} {sent}", head[0]));
                let is_allowed = path == "/token"
                    || authorization.is_none_or(|wanted| head.iter().any(|line| line.ends_with(wanted)));
                let (status, body) = match std::fs::read(root.join(&path[1..])) {
                    _ if wait.is_some() => (429, Vec::new()),
                    _ if !is_allowed => (401, Vec::new()),
                    Ok(body) => (200, body),
                    Err(_) => (404, Vec::new()),
                };
                let head = format!(
                    "HTTP/1.1 {status} -\r\nWWW-Authenticate: Bearer realm=\"{realm}\",service=test\r\n\
                     Retry-After: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    wait.unwrap_or(0),
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        Self { url, files, asked }
    }

    pub fn requests(&self) -> usize {
        self.asked("").len()
    }

    /// The first line and the body of each request that has `text` in those.
    pub fn asked(&self, text: &str) -> Vec<String> {
        self.asked.lock().unwrap().iter().filter(|request| request.contains(text)).cloned().collect()
    }
}

/// Debian's `docker-registry`.
pub struct Registry {
    pub host: String,
    process: Child,
    _storage: Sandbox,
}

impl Registry {
    pub fn start(htpasswd: Option<&str>) -> Self {
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let storage = Sandbox::new();
        let root = storage.root().display().to_string();
        let mut config =
            format!("version: 0.1\nstorage: {{filesystem: {{rootdirectory: {root}}}}}\nhttp: {{addr: '{host}'}}\n");
        if let Some(htpasswd) = htpasswd {
            storage.write("users", htpasswd);
            config += &format!("auth: {{htpasswd: {{realm: test, path: {root}/users}}}}");
        }
        storage.write("config.yaml", config);
        let mut command = Command::new("docker-registry");
        let process =
            command.arg("serve").arg(storage.path("config.yaml")).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut registry = Self { host, process: process.expect("docker-registry is installed"), _storage: storage };
        while TcpStream::connect(&registry.host).is_err() {
            assert!(registry.process.try_wait().unwrap().is_none(), "the registry ended");
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
