//! The files that a playbook reads, found by following the names in it.
//!
//! Ansible cannot list them without running. Taking the playbook's whole folder instead would run it again for every
//! change to a chart beside it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use engine::Location;
use model::Fingerprint;
use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;
use yaml::Node;

use crate::{CONFIG_FILE, Inventory, Playbook};

/// What Ansible loads from beside a playbook without being told to.
const IMPLICIT: [&str; 8] = [
    "group_vars",
    "host_vars",
    "library",
    "module_utils",
    "action_plugins",
    "filter_plugins",
    "lookup_plugins",
    "collections",
];
/// Where, below a playbook or role, a bare file name is looked for.
const SEARCHED: [&str; 6] = ["", "files", "templates", "vars", "tasks", "handlers"];
/// Keys that name what is written, or no file at all. Only a lookup in their values reads one.
const NOT_READ: [&str; 13] = [
    "name", "dest", "path", "creates", "removes", "chdir", "hosts", "msg", "notify", "register", "tags", "role",
    "roles",
];
/// Keys whose value may be a folder that is read whole.
const TAKES_FOLDER: [&str; 4] = ["src", "dir", "chart_ref", "with_filetree"];
const TASK_LISTS: [&str; 7] = ["tasks", "pre_tasks", "post_tasks", "handlers", "block", "rescue", "always"];
const DEFAULT_ROLES: &str = "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles";
/// Larger files are counted, but not searched for names.
const LARGEST_SEARCHED: u64 = 1 << 20;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static OWN_FOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*(playbook_dir|role_path)\s*\}\}/"));
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{.*?\}\}|\{%.*?%\}"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"'([^']+)'|"([^"]+)""#));
static REDIRECTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(>+|\btee\s(-a)?)\s*\S+"));
static FULL_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([a-z0-9_]+\.[a-z0-9_]+)\.[a-z0-9_.]+$"));

/// A task's call of a module from a collection.
#[derive(Debug, Clone)]
pub(crate) struct ModuleUse {
    pub module: String,
    pub place: Location,
    /// False where a condition may keep Ansible from ever loading the task.
    pub is_certain: bool,
}

/// What a playbook rests on.
#[derive(Debug, Default)]
pub(crate) struct Inputs {
    /// Each with whether every run loads it as tasks.
    files: BTreeMap<PathBuf, bool>,
    /// One use of each collection.
    pub collections: BTreeMap<String, ModuleUse>,
}

/// Where a name stands.
#[derive(Clone)]
struct Scope {
    file: PathBuf,
    /// The folders of the playbook and role that it is part of, the innermost last.
    bases: Vec<PathBuf>,
    is_certain: bool,
}

struct Search<'a> {
    playbook: &'a Playbook<'a>,
    roles_path: Vec<PathBuf>,
    found: Inputs,
}

impl Playbook<'_> {
    /// What it would run with now.
    pub fn fingerprint(&self, inventory: &Inventory) -> Result<Fingerprint> {
        let mut variables = Value::from(self.spec.vars.clone());
        variables.sort_all_objects();
        Ok(Fingerprint {
            files: Inputs::of(self).digest(self)?,
            variables: variables.to_string(),
            hosts: engine::digest(inventory.identity()),
        })
    }
}

impl Inputs {
    pub fn of(playbook: &Playbook<'_>) -> Self {
        let mut search = Search { playbook, roles_path: roles_path(playbook), found: Self::default() };
        let scope = Scope { file: playbook.file(), bases: Vec::new(), is_certain: true };
        search.plays(&playbook.file(), &scope);
        let scope = Scope { bases: vec![playbook.folder()], is_certain: false, ..scope };
        search.take(&playbook.working_folder().join(CONFIG_FILE), &scope);
        // A variable may name a file too.
        if let Some(variables) = playbook.project.node(&yaml::path!["playbooks", playbook.name, "vars"]) {
            search.value("", variables, &scope);
        }
        search.found
    }

    /// A digest of the files' names and contents.
    fn digest(&self, playbook: &Playbook<'_>) -> Result<String> {
        let line = |file: &PathBuf| {
            Ok(format!("{} {}", playbook.relative(file).display(), engine::sha256(fs_err::read(file)?)))
        };
        let mut lines = self.files.keys().map(line).collect::<Result<Vec<_>>>()?;
        lines.sort();
        Ok(engine::digest(lines))
    }
}

fn roles_path(playbook: &Playbook<'_>) -> Vec<PathBuf> {
    let folder = playbook.working_folder();
    let config = fs_err::read_to_string(folder.join(CONFIG_FILE)).unwrap_or_default();
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let configured = settings.find(|(key, _)| key.trim() == "roles_path").map(|(_, value)| value.trim().to_owned());
    let list = std::env::var("ANSIBLE_ROLES_PATH").ok().or(configured).unwrap_or_else(|| DEFAULT_ROLES.to_owned());
    list.split(':').map(|entry| checkout::from_root_or_home(&folder, entry.as_ref())).collect()
}

/// Git's, Python's and our own files change by themselves.
fn files_below(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let is_input = |entry: &walkdir::DirEntry| {
        ![".git", ".hullwright", "__pycache__"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(is_input).flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "yml" || extension == "yaml")
}

impl Search<'_> {
    fn plays(&mut self, file: &Path, scope: &Scope) {
        let Some(folder) = file.parent() else { return };
        let scope = Scope { bases: [&scope.bases[..], &[folder.to_owned()]].concat(), ..scope.clone() };
        self.take(file, &scope);
        IMPLICIT.iter().for_each(|name| self.take_all(&folder.join(name), &scope));
    }

    fn role(&mut self, name: &str, scope: &Scope) {
        let near = scope.bases.iter().rev().flat_map(|base| [base.join("roles"), base.clone(), base.join("..")]);
        let is_role = |folder: &PathBuf| ["tasks", "meta", "defaults"].iter().any(|part| folder.join(part).is_dir());
        let folders = near.chain(self.roles_path.iter().cloned());
        let Some(role) = folders.map(|folder| folder.join(name)).find(is_role) else { return };
        let scope = Scope { bases: [&scope.bases[..], std::slice::from_ref(&role)].concat(), ..scope.clone() };
        for entry in ["tasks/main.yml", "tasks/main.yaml", "meta/main.yml", "meta/main.yaml"] {
            self.take(&role.join(entry), &scope);
        }
        self.take_all(&role, &scope);
    }

    fn take_all(&mut self, folder: &Path, scope: &Scope) {
        let scope = Scope { is_certain: false, ..scope.clone() };
        files_below(folder, usize::MAX).for_each(|file| self.take(&file, &scope));
    }

    fn take(&mut self, file: &Path, scope: &Scope) {
        let Some(real) = fs_err::canonicalize(file).ok().filter(|real| real.is_file()) else { return };
        if self.found.files.get(&real).is_some_and(|was_certain| *was_certain || !scope.is_certain) {
            return;
        }
        self.found.files.insert(real.clone(), scope.is_certain);
        let is_small = real.metadata().is_ok_and(|metadata| metadata.len() <= LARGEST_SEARCHED);
        let Some(text) = is_small.then(|| fs_err::read_to_string(&real).ok()).flatten() else { return };
        let scope = Scope { file: file.to_owned(), ..scope.clone() };
        let holds_variables = file.iter().any(|part| part == "group_vars" || part == "host_vars");
        match (is_yaml(file) || holds_variables).then(|| yaml::parse_one(&text)) {
            Some(Ok(document)) => self.value("tasks", &document, &scope),
            _ => self.expressions(&text, &scope),
        }
    }

    /// Follows the names in `node`, the value of `key`.
    fn value(&mut self, key: &str, node: &Node, scope: &Scope) {
        let key = key.strip_prefix("ansible.builtin.").or(key.strip_prefix("ansible.legacy.")).unwrap_or(key);
        let is_conditional = ["when", "tasks_from"].iter().any(|key| node.get(key).is_some());
        let scope = &Scope { is_certain: scope.is_certain && !is_conditional, ..scope.clone() };
        if matches!(key, "roles" | "dependencies" | "include_role" | "import_role") {
            let name = node.get("role").or(node.get("name")).unwrap_or(node).text().unwrap_or_default();
            let name = name.split_whitespace().next().map(|name| name.trim_start_matches("name="));
            name.into_iter().for_each(|name| self.role(name, scope));
        }
        if let Some(text) = node.text() {
            self.expressions(text, scope);
            if !NOT_READ.contains(&key) {
                self.names(key, text, scope);
            }
        }
        for item in node.items() {
            if TASK_LISTS.contains(&key) {
                self.modules(item, scope);
            }
            self.value(key, item, scope);
        }
        for entry in node.entries() {
            // `include_tasks: {file: x}` is `include_tasks: x`.
            let inner = if entry.key.text == "file" && key.ends_with("_tasks") { key } else { &entry.key.text };
            self.value(inner, &entry.value, scope);
        }
    }

    fn modules(&mut self, task: &Node, scope: &Scope) {
        for entry in task.entries() {
            let Some(collection) = FULL_NAME.captures(&entry.key.text).map(|found| found[1].to_owned()) else {
                continue;
            };
            let known = self.found.collections.get(&collection);
            let is_news = known.is_none_or(|known| scope.is_certain && !known.is_certain);
            if is_news && !matches!(collection.as_str(), "ansible.builtin" | "ansible.legacy") {
                let place = Location::new(self.playbook.relative(&scope.file), entry.line);
                let used = ModuleUse { module: entry.key.text.clone(), place, is_certain: scope.is_certain };
                self.found.collections.insert(collection, used);
            }
        }
    }

    /// The quoted names in `{{ lookup('file', 'x') }}` and `{% include 'x' %}`.
    fn expressions(&mut self, text: &str, scope: &Scope) {
        for quoted in EXPRESSION.find_iter(text).flat_map(|expression| QUOTED.find_iter(expression.as_str())) {
            let name = &quoted.as_str()[1..quoted.len() - 1];
            // The start of `playbook_dir + '/x'`.
            self.name("", name.trim_start_matches('/'), scope);
        }
    }

    /// `text` as one name, and as words such as `src=x`. What a template fills in may be anything.
    fn names(&mut self, key: &str, text: &str, scope: &Scope) {
        let text = EXPRESSION.replace_all(&OWN_FOLDER.replace_all(text, ""), "*").into_owned();
        self.name(key, &text, scope);
        for (position, word) in REDIRECTION.replace_all(&text, "").split_whitespace().enumerate() {
            let (key, word) = word.split_once('=').unwrap_or(("", word));
            // Most words of a shell command are no files, and its patterns are about the machine's.
            let may_be_file = (position == 0 || word.contains(['.', '/'])) && !word.contains('*');
            if !NOT_READ.contains(&key) && (!key.is_empty() || may_be_file) {
                self.name(key, word.trim_matches(['"', '\'']), scope);
            }
        }
    }

    fn name(&mut self, key: &str, name: &str, scope: &Scope) {
        if name.starts_with('/') || name.contains('\n') || !name.contains(char::is_alphanumeric) {
            return;
        }
        let bases = scope.bases.iter().flat_map(|base| SEARCHED.map(|part| base.join(part)));
        let uncertain = Scope { is_certain: false, ..scope.clone() };
        for folder in bases.chain(scope.file.parent().map(Path::to_owned)).collect::<Vec<_>>() {
            let path = folder.join(name);
            if name.contains('*') {
                matching(&folder, name).iter().for_each(|file| self.take(file, &uncertain));
            } else if path.is_dir() {
                if TAKES_FOLDER.contains(&key) || name.ends_with('/') {
                    self.take_all(&path, scope);
                }
            } else if key == "import_playbook" && path.is_file() {
                self.plays(&path, scope);
            } else {
                self.take(&path, if matches!(key, "include_tasks" | "import_tasks") { scope } else { &uncertain });
            }
        }
    }
}

/// The files that `name`, with its stars, matches from `folder`. The project file is never one.
fn matching(folder: &Path, name: &str) -> Vec<PathBuf> {
    let fixed = name.split('*').next().and_then(|start| start.rfind('/')).map_or(0, |end| end + 1);
    let (folder, rest) = (folder.join(&name[..fixed]), &name[fixed..]);
    let parts: Vec<_> = rest.split('*').map(regex::escape).collect();
    let Ok(wanted) = Regex::new(&format!("^{}$", parts.join("[^/]*"))) else { return Vec::new() };
    let is_wanted = |file: &PathBuf| {
        !file.ends_with(project::FILE_NAME)
            && file.strip_prefix(&folder).is_ok_and(|below| wanted.is_match(&below.to_string_lossy()))
    };
    files_below(&folder, rest.split('/').count()).filter(is_wanted).collect()
}

#[cfg(test)]
mod tests {
    use project::{Project, Selection};

    use super::*;

    const PLAYBOOK: &str = r#"
- import_playbook: more/other.yml
- hosts: all
  vars_files: [settings.yml]
  roles: [base]
  tasks:
    - name: charts/values.yaml
      template: src=motd.j2 dest=out.txt
    - copy: {src: "{{ playbook_dir }}/static", dest: out.txt}
    - debug: {msg: "{{ lookup('file', 'note.txt') }}"}
    - include_tasks: "os-{{ ansible_os_family }}.yml"
    - include_tasks: {file: always.yml}
    - shell: ls base charts *.txt >out.txt
"#;

    #[test]
    fn finds_what_is_read_and_nothing_else() {
        let read = [
            ("site.yml", PLAYBOOK),
            ("ansible.cfg", "[defaults]\r\nroles_path = shared\r\n"),
            ("group_vars/all", "banner: banner.txt"),
            ("files/banner.txt", ""),
            ("files/from-variable.pem", ""),
            ("more/other.yml", "- import_playbook: ../site.yml\n- {hosts: all, tasks: [{script: run.sh --now}]}"),
            ("more/files/run.sh", ""),
            ("vars/settings.yml", "secret: !vault |\n  $ANSIBLE_VAULT"),
            ("roles/base/meta/main.yml", "dependencies: [{role: common}]"),
            ("roles/base/tasks/main.yml", "- {include_tasks: rare.yml, when: rare}"),
            ("roles/base/tasks/rare.yml", "- rare.tools.thing: {}"),
            ("shared/common/defaults/main.yml", "list: [{net.ipv4.ip_forward: 1}]"),
            ("templates/motd.j2", "{% include 'part.j2' %}"),
            ("templates/part.j2", ""),
            ("static/deep/index.html", ""),
            ("note.txt", ""),
            ("tasks/os-Debian.yml", ""),
            ("always.yml", "\u{feff}- block:\r\n    - some.tools.thing: {}\r\n"),
        ];
        let others = ["base", "out.txt", "charts/values.yaml", "templates/unused.j2", "roles/unused/tasks/main.yml"];
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (file, text) in read.into_iter().chain(others.map(|file| (file, ""))) {
            fs_err::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs_err::write(root.join(file), text).unwrap();
        }
        let text = "{version: 1, name: a, playbooks: {site: {path: site.yml, vars: {key: from-variable.pem}}}}";
        let project = Project::parse(root.clone(), text, &Selection::default()).unwrap();
        let inputs = Inputs::of(&Playbook::all(&project).next().unwrap());
        let mut expected = read.map(|(file, _)| root.join(file));
        expected.sort();
        assert_eq!(inputs.files.into_keys().collect::<Vec<_>>(), expected);
        let uses = inputs.collections.iter().map(|(name, used)| format!("{name} {} {}", used.place, used.is_certain));
        assert_eq!(
            uses.collect::<Vec<_>>(),
            ["rare.tools roles/base/tasks/rare.yml:1 false", "some.tools always.yml:2 true"]
        );
    }
}
