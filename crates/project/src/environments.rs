//! Which entry of `environments` an environment's name selects.

use yaml::Node;

use crate::DEFAULT_ENVIRONMENT;

/// The key of that very name in the file `tree`, or else the first whose `*` stands for a part of it.
pub(crate) fn entry_for<'a>(tree: &'a Node, name: &str) -> Option<&'a str> {
    let keys = || tree.get("environments").into_iter().flat_map(Node::keys);
    let fits = |key: &&str| {
        let middle = key.split_once('*').and_then(|(start, end)| name.strip_prefix(start)?.strip_suffix(end));
        middle.is_some_and(|middle| !middle.is_empty()) && name != DEFAULT_ENVIRONMENT
    };
    keys().find(|key| *key == name).or_else(|| keys().find(fits))
}
