//! YAML must mean here what it means to Kubernetes' tools.

use programs::{Command, Program, Programs};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use yaml::{parse_all, parse_one, path};

async fn as_helm_reads(values: &str) -> Value {
    let chart = tempfile::tempdir().unwrap();
    // U+0085 would end the comment.
    let template = concat!("a: b\n", r#"# read: {{ toJson .Values | replace "\u0085" "\\u0085" }}"#);
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: t, version: 1.0.0}").unwrap();
    std::fs::write(chart.path().join("templates/t.yaml"), template).unwrap();
    let helm = Command::new(Programs::from_env().unwrap().path(Program::Helm4).await.unwrap());
    let output = helm.args(["template", "--values=-"]).arg(chart.path()).stdin(values).run().await.unwrap();
    serde_json::from_str(output.split_once("# read: ").unwrap().1).unwrap()
}

fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn any_document() -> impl Strategy<Value = Value> {
    let text = prop_oneof![
        "[-+0-9.exob_:]{0,5}",
        "y|N|yes|Off|null|~|<<|=",
        "[ a#:'\"\\\\\n\t\r{&*!|>%é日\u{85}\u{2028}-]{0,8}"
    ];
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        text.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

#[tokio::test]
async fn scalars_mean_what_they_mean_to_helm() {
    let known = "0644 089 0o17 0x1F 0b11 1_000 1e3 1.10 .5 +1 1:30 2001-01-01 yes yEs Off tRue y N ~ Null '1' inf -inf";
    let scalars: Vec<_> =
        known.split(' ').map(str::to_owned).chain(samples("[-+]?[0-9.][0-9._xobe]{0,3}", 2000)).collect();
    let text = scalars.iter().fold("all:\n".to_owned(), |text, scalar| text + "- " + scalar + "\n");
    let (ours, helms) = (parse_one(&text).unwrap().to_json(), as_helm_reads(&text).await);
    for (index, scalar) in scalars.iter().enumerate() {
        let (ours, helms) = (&ours["all"][index], &helms["all"][index]);
        assert!(
            ours == helms || (ours.is_number() && ours.as_f64() == helms.as_f64()),
            "{scalar}: {ours} is not {helms}"
        );
    }
}

#[tokio::test]
async fn anchors_and_merge_keys_mean_what_they_mean_to_helm() {
    let text = "a: &x {k: 1, l: 1}\nb: &y {k: 2, m: 2}\nfirst: {<<: [*x, *y]}\nbelow: {<<: *x, k: 3}\nabove: {k: 3, <<: *x}\n\
                again: &x {z: 1}\nlatest: *x\ntwice: {k: 1, k: 2}\nkeys: {1: a, yes: b}\ntagged: !!str 1\n";
    assert_eq!(parse_one(text).unwrap().to_json(), as_helm_reads(text).await);
}

#[tokio::test]
async fn what_only_go_accepts_means_what_it_means_to_helm() {
    let text = "comments:\n- \"é\"# why\n- [a,# b\n  c]#\ndashes: [-, --output, -]\nescapes: \"\\\\ \\\" it\\'s Bob\\'s\"\n\
                tabs: {\n\t\"a\": [\n\t\t\"x\"\n\t],\n\t\"b\": 1\n}\nblock:\n  header:\n  |\n    text\nlast: 1\n";
    let document = parse_one(text).unwrap();
    assert_eq!(document.to_json(), as_helm_reads(text).await);
    assert_eq!(document.line_of(&path!["last"]), text.lines().count());
    assert_eq!(parse_all("a:\n\tb: 1\n").unwrap_err().line, 2);
    assert!(parse_all(&format!("# {}\na: [{}]", "x".repeat(1 << 20), "-,".repeat(40))).unwrap_err().past_limit);
}

#[tokio::test]
async fn what_is_written_reads_back_the_same_here_and_in_helm() {
    let documents = samples(any_document(), 1500);
    for document in &documents {
        let text = yaml::to_string(&json!({"a": document})).unwrap();
        assert_eq!(parse_one(&text).unwrap().to_json()["a"], *document, "{text}");
    }
    let read = as_helm_reads(&yaml::to_string(&json!({"all": documents})).unwrap()).await;
    documents.iter().enumerate().for_each(|(index, document)| assert_eq!(read["all"][index], *document));
}

#[test]
fn line_ends_marks_and_empty_documents_change_nothing() {
    let clean = "---\n# nothing\n---\na:\n  b: |\n    один\n    two\n  c: [1, 2]\n---\n";
    let documents = parse_all(clean).unwrap();
    assert_eq!(parse_all(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap(), documents);
    assert_eq!((documents.len(), documents[0].line_of(&path!["a", "c", 1])), (1, 8));
}

#[test]
fn refuses_bombs_and_names_the_line_of_a_fault() {
    let bomb = (1..40).fold("a0: &a0 x\n".to_owned(), |text, level| {
        text + &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)
    });
    assert!(parse_all(&bomb).unwrap_err().past_limit);
    assert!(parse_all(&"- ".repeat(100_000)).unwrap_err().past_limit);
    assert!(parse_all(&"[".repeat(100_000)).unwrap_err().past_limit);
    assert!(parse_all(&("[".repeat(200) + &"]".repeat(200))).is_ok());
    assert!(parse_all("a:\u{a0}1\nb: 2\n").unwrap_err().message.contains("line 1 has a no-break space"));
    assert_eq!(parse_all("a: 1\nb: c: d\n").unwrap_err().line, 2);
}

#[test]
fn any_text_gives_a_tree_or_a_line_within_it() {
    for text in samples("([-:?,&*!|>'\"#\\[\\]{}a1 \n\t]|<<|---){0,24}", 5000) {
        if let Err(error) = parse_all(&text) {
            assert!((1..=text.lines().count() + 1).contains(&error.line), "{text:?}");
        }
    }
}
