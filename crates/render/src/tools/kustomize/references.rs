//! Where a kustomization file, or the settings of a built-in plugin, can name a file.

use model::json::Fields;
use serde_json::Value;
use yaml::Segment;

use crate::documents::manifests;

/// What kustomize does with the thing that is named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// Manifests, or another kustomization.
    Resource,
    /// The settings of generators, transformers or validators, which may also stand inline.
    Plugin,
    /// A patch in a file.
    Patch,
    /// A patch in a file, or inline.
    PatchOrText,
    /// A patch inline.
    Text,
    /// Any other YAML.
    Settings,
    /// `KEY=VALUE` lines.
    Env,
    /// `[KEY=]FILE`.
    KeyedFile,
}

impl Use {
    /// Whether `reference` is the text itself, and names no file.
    pub fn is_inline(self, reference: &str) -> bool {
        let is_yaml = reference.contains('\n') || reference.trim_start().starts_with('{');
        self == Self::Text || (matches!(self, Self::Plugin | Self::PatchOrText) && is_yaml)
    }
}

/// Keys, and `*` for each item of a list.
type Pattern = (&'static [&'static str], Use);

pub(super) const IN_KUSTOMIZATION: &[Pattern] = &[
    (&["resources", "*"], Use::Resource),
    (&["bases", "*"], Use::Resource),
    (&["components", "*"], Use::Resource),
    (&["generators", "*"], Use::Plugin),
    (&["transformers", "*"], Use::Plugin),
    (&["validators", "*"], Use::Plugin),
    (&["crds", "*"], Use::Settings),
    (&["configurations", "*"], Use::Settings),
    (&["openapi", "path"], Use::Settings),
    (&["replacements", "*", "path"], Use::Settings),
    (&["patchesStrategicMerge", "*"], Use::PatchOrText),
    (&["patches", "*", "path"], Use::Patch),
    (&["patches", "*", "patch"], Use::Text),
    (&["patchesJson6902", "*", "path"], Use::Patch),
    (&["patchesJson6902", "*", "patch"], Use::Text),
    (&["configMapGenerator", "*", "files", "*"], Use::KeyedFile),
    (&["configMapGenerator", "*", "envs", "*"], Use::Env),
    (&["configMapGenerator", "*", "env"], Use::Env),
    (&["secretGenerator", "*", "files", "*"], Use::KeyedFile),
    (&["secretGenerator", "*", "envs", "*"], Use::Env),
    (&["secretGenerator", "*", "env"], Use::Env),
];

pub(super) const IN_PLUGIN: &[Pattern] = &[
    (&["path"], Use::Patch),
    (&["paths", "*"], Use::PatchOrText),
    (&["patch"], Use::Text),
    (&["patches"], Use::Text),
    (&["jsonOp"], Use::Text),
    (&["targetFilePath"], Use::Settings),
    (&["replacements", "*", "path"], Use::Settings),
    (&["files", "*"], Use::KeyedFile),
    (&["envs", "*"], Use::Env),
    (&["env"], Use::Env),
];

/// Whether Go, which ignores case when it reads JSON, takes `written` for `key`.
pub(super) fn is_key(written: &str, key: &str) -> bool {
    written.to_uppercase().to_lowercase() == key.to_lowercase()
}

/// Every reference in `document`: its path, its text and its use.
pub(super) fn find(document: &Value, patterns: &[Pattern]) -> Vec<(Vec<Segment>, String, Use)> {
    let mut found = Vec::new();
    for (pattern, usage) in patterns {
        let mut reached = vec![(Vec::new(), document)];
        for step in *pattern {
            let mut next = Vec::new();
            for (path, value) in reached {
                let items = value.items().iter().enumerate().filter(|_| *step == "*");
                let entries = value.entries().filter(|(key, _)| is_key(key, step));
                let children = items.map(|(index, item)| (index.into(), item));
                let children = children.chain(entries.map(|(key, child)| (Segment::from(key), child)));
                next.extend(children.map(|(segment, child)| ([&path[..], &[segment]].concat(), child)));
            }
            reached = next;
        }
        let texts = reached.into_iter().filter_map(|(path, value)| Some((path, value.scalar()?, *usage)));
        found.extend(texts.filter(|(_, text, _)| !text.is_empty()));
    }
    found
}

/// Something outside the repository that a kustomization names.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Remote {
    File(String),
    Git { url: String, folder: String, revision: String },
}

impl Remote {
    /// What `reference` names, if it is an address. A base may be a repository; anything else is one file.
    pub fn parse(reference: &str, may_be_base: bool) -> Option<Self> {
        let address = reference.strip_prefix("git::").unwrap_or(reference);
        let (address, query) = address.split_once('?').unwrap_or((address, ""));
        let is_scp = address.split_once([':', '/']).is_some_and(|(host, _)| host.contains('@'));
        let address = match address.contains("://") || is_scp {
            true => address.to_owned(),
            false if address.starts_with("github.com/") => format!("https://{address}"),
            false => return None,
        };
        let is_manifest = manifests::is_manifest(address.as_ref());
        if address.starts_with("http") && (is_manifest || !may_be_base) {
            return Some(Self::File(reference.to_owned()));
        }
        let parameter = |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
        let revision =
            parameter("ref").or(parameter("version")).map_or("HEAD".to_owned(), |(_, value)| value.into_owned());
        let after_scheme = address.find("://").map_or(0, |position| position + 3);
        let rest = &address[after_scheme..];
        let after_nth_slash = |count: usize| rest.match_indices('/').nth(count).map(|(position, _)| position);
        let end =
            (rest.find("/_git/").map(|start| rest[start + 6..].find('/').map_or(rest.len(), |end| start + 6 + end)))
                .or_else(|| rest.find("//"))
                .or_else(|| rest.find(".git/").map(|position| position + 4))
                .or_else(|| after_nth_slash(if after_scheme == 0 { 1 } else { 2 }).filter(|_| !rest.ends_with(".git")))
                .unwrap_or(rest.len());
        let (url, folder) = address.split_at(after_scheme + end);
        Some(Self::Git { url: url.to_owned(), folder: folder.trim_matches('/').to_owned(), revision })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_remote_bases_as_kustomize_does() {
        for (reference, url, folder, revision) in [
            ("https://git.example.com/a/b//c/d?ref=v1", "https://git.example.com/a/b", "c/d", "v1"),
            ("https://git.example.com/a/b/c?version=v1&timeout=9", "https://git.example.com/a/b", "c", "v1"),
            ("https://git.example.com/a/b/c.git/d", "https://git.example.com/a/b/c.git", "d", "HEAD"),
            ("https://git.example.com/a/b/c.git", "https://git.example.com/a/b/c.git", "", "HEAD"),
            ("git@git.example.com:a/b/c?ref=x%2Fy", "git@git.example.com:a/b", "c", "x/y"),
            ("git::https://git.example.com/a/p/_git/r/d", "https://git.example.com/a/p/_git/r", "d", "HEAD"),
        ] {
            let expected = Remote::Git { url: url.into(), folder: folder.into(), revision: revision.into() };
            assert_eq!(Remote::parse(reference, true), Some(expected));
        }
        let file = "https://example.com/a/b/install.yaml";
        assert_eq!(Remote::parse(file, true), Some(Remote::File(file.into())));
        assert_eq!(Remote::parse("../base", true), None);
    }

    #[test]
    fn finds_references_under_any_spelling_that_go_accepts() {
        let document = serde_json::json!({"Resources": ["a"], "reſources": ["b"], "patches": [{"PATH": "c"}]});
        let texts: Vec<_> = find(&document, IN_KUSTOMIZATION).into_iter().map(|(_, text, _)| text).collect();
        assert_eq!(texts, ["a", "b", "c"]);
    }
}
