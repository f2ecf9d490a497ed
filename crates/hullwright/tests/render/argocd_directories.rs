//! Which files of a folder Argo CD takes for manifests.

use crate::repo::*;

fn with_directory(settings: &str) -> Repo {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    repo.write("root.yaml", application("a", &format!("source: {{{HERE}, path: app, directory: {{{settings}}}}}")));
    repo
}

#[test]
fn a_pattern_needs_the_slashes_that_it_has() {
    let repo = with_directory("recurse: true, include: '**/*.yaml'");
    repo.write("app/a.yaml", config_map("top", "k: v")).write("app/x/y/a.yaml", config_map("deep", "k: v"));
    std::os::unix::fs::symlink("x", repo.path("app/link")).unwrap();
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("a"), ["deep"]);
    repo.edit("root.yaml", "**/*.yaml", "{./a.yaml,x*}");
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("a"), ["deep"]);
}

#[test]
fn reads_utf_16() {
    let repo = with_directory("");
    let units = |name| format!("\u{feff}{}", config_map(name, "k: é")).encode_utf16().collect::<Vec<_>>();
    repo.write("app/a.yaml", Vec::from_iter(units("little").into_iter().flat_map(u16::to_le_bytes)))
        .write("app/b.yaml", Vec::from_iter(units("big").into_iter().flat_map(u16::to_be_bytes)));
    assert_eq!(
        repo.render(&["--offline"]).objects("a"),
        documents(&(config_map("little", "k: é") + &config_map("big", "k: é")))
    );
}

#[test]
fn whatever_has_a_kind_is_an_object() {
    let repo = with_directory("recurse: true");
    repo.write("app/values.yaml", "image: {kind: a}").write("app/broken.yaml", "kind: [");
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("a"), [""; 0]);
    for (file, text, line) in [
        ("a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetdata: {name: a}".to_owned(), 1),
        ("b/kustomization.yaml", "kind: Kustomization\nresources: []".to_owned(), 1),
        ("c.yaml", config_map("a", "k: v") + "---\nno: kind", 9),
        ("package.json", r#"{"name": "a"}"#.to_owned(), 1),
        ("tab.yaml", config_map("a", "k: v") + &config_map("b", "k: \"v\"\n\t\n  l: w"), 15),
        ("slash.yaml", config_map("a", r#"k: "a\/b""#), 7),
    ] {
        let file = format!("app/{file}");
        repo.write(&file, &text);
        repo.render(&["--offline"]).finds(&[&format!("error invalid-yaml {file}:{line}")]);
        repo.write(&file, text + "\n# +argocd:skip-file-rendering");
    }
    repo.write("app/fine.yaml", config_map("a", "k: |\n    all:\n    \techo \\/"));
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("a"), ["a"]);
}
