//! Ranges of versions as Helm, Flux and Argo CD read them. Cargo's rules, which the `semver` crate has, differ.

use std::cmp::Ordering;

use regex::regex;
use semver::{Prerelease, Version};

use crate::{Failure, Outcome, rule};

/// A version as charts and tags spell it: `v1.2` is 1.2.0.
pub fn parse(text: &str) -> Option<Version> {
    Bound::parse("", text).filter(|_| !core(text).contains(['x', 'X', '*'])).map(|bound| bound.version)
}

fn core(text: &str) -> &str {
    text.split(['-', '+']).next().unwrap_or_default()
}

/// Whether `range` is one version.
pub(crate) fn is_exact(range: &str) -> bool {
    Bound::parse("", range).is_some_and(|bound| bound.given == 3)
}

/// The one of `versions` that is spelled as `range`, or else the newest in it. `owner` is what has them.
pub fn choose<'a>(range: &str, versions: impl IntoIterator<Item = &'a str>, owner: &str) -> Outcome<&'a str> {
    let versions: Vec<_> = versions.into_iter().collect();
    if let Some(same) = versions.iter().find(|version| **version == range) {
        return Ok(same);
    }
    let parsed =
        Range::parse(range).ok_or_else(|| Failure::invalid(format!("`{range}` is no version or range of versions")))?;
    let known = || versions.iter().filter_map(|text| Some((parse(text)?, *text)));
    known().filter(|(version, _)| parsed.contains(version)).max().map(|(_, text)| text).ok_or_else(|| {
        let failure = Failure::broken(rule::MISSING_SOURCE, format!("{owner} has no version {range}"));
        known().max().into_iter().fold(failure, |failure, (_, newest)| failure.hint(format!("the newest is {newest}")))
    })
}

/// Alternatives, each of which is bounds that must all hold.
pub struct Range(Vec<Vec<Bound>>);

struct Bound {
    operator: String,
    version: Version,
    /// How many of major, minor and patch are numbers; the rest are wildcards.
    given: usize,
}

impl Range {
    /// None if `text` is no range. An empty one holds every release.
    pub fn parse(text: &str) -> Option<Self> {
        let between_pattern = regex!(r"([^\s,|]+)\s+-\s+([^\s,|]+)");
        let bound_pattern = regex!(r"\s*([=!<>~^]*)\s*([^\s,]+)");
        let text = between_pattern.replace_all(if text.trim().is_empty() { "*" } else { text }, ">=$1 <=$2");
        let bounds = |all: &str| {
            let bounds: Option<Vec<_>> =
                bound_pattern.captures_iter(all).map(|found| Bound::parse(&found[1], &found[2])).collect();
            bounds.filter(|bounds| !bounds.is_empty())
        };
        text.split("||").map(bounds).collect::<Option<_>>().map(Self)
    }

    /// A pre-release is in it only if a bound names one.
    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            let may_be = version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty());
            may_be && bounds.iter().all(|bound| bound.holds(version))
        })
    }
}

impl Bound {
    fn parse(operator: &str, text: &str) -> Option<Self> {
        ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"].contains(&operator).then_some(())?;
        let text = text.strip_prefix('v').unwrap_or(text).split('+').next()?;
        let parts: Vec<_> = core(text).split('.').collect();
        let numbers: Vec<u64> = parts.iter().map_while(|part| part.parse().ok()).collect();
        let is_part = |part: &&str| ["x", "X", "*"].contains(part) || part.parse::<u64>().is_ok();
        (parts.len() <= 3 && parts.iter().all(is_part)).then_some(())?;
        let number = |index: usize| numbers.get(index).copied().unwrap_or_default();
        let pre = Prerelease::new(text.split_once('-').map_or("", |(_, pre)| pre)).ok()?;
        let version = Version { pre, ..Version::new(number(0), number(1), number(2)) };
        Some(Self { operator: operator.to_owned(), version, given: numbers.len() })
    }

    fn holds(&self, version: &Version) -> bool {
        let (own, order) = (&self.version, version.cmp_precedence(&self.version));
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let leading = |count: usize| numbers(version)[..count].cmp(&numbers(own)[..count]);
        let near = |count: usize| order.is_ge() && leading(count).is_eq();
        let tilde = || near(if numbers(own) == [0; 3] && matches!(self.given, 0 | 3) { 0 } else { self.given.min(2) });
        match (self.operator.as_str(), self.given) {
            ("" | "=", 3) => order.is_eq(),
            ("" | "=" | "~" | "~>", _) => tilde(),
            ("!=", 1) => leading(1).is_ne(),
            ("!=", 2) => leading(2).is_ne() || version.pre != own.pre,
            ("!=", _) => order.is_ne(),
            (">", given @ (1 | 2)) => leading(given).is_gt(),
            (">", _) => order.is_gt(),
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", given) => leading(if given == 1 { 1 } else { 2 }) != Ordering::Greater,
            (_, given) if own.major > 0 || given == 1 => near(1),
            (_, given) => near(if own.minor > 0 || given == 2 { 2 } else { 3 }),
        }
    }
}

#[cfg(test)]
mod tests {
    use programs::{Command, Program, Programs};
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[tokio::test]
    async fn ranges_mean_what_they_mean_to_helm() {
        let bound = "(|=|!=|>|<|>=|<=|~|\\^) ?(v?[0-2](\\.[0-2](\\.[0-2](-rc\\.[01])?|\\.x)?|\\.\\*)?|\\*)";
        let range = prop_oneof![
            bound.boxed(),
            (bound, ", | | \\|\\| ", bound).prop_map(|(a, joint, b)| a + &joint + &b),
            "[01]\\.[0-2] - [12](\\.[0-2])?"
        ];
        let (pair, mut runner) = ((range, "v?[0-2]\\.[0-2]\\.[0-2](-rc\\.[01]|\\+b|||)"), TestRunner::deterministic());
        let pairs: Vec<_> = (0..3000).map(|_| pair.new_tree(&mut runner).unwrap().current()).collect();

        let chart = tempfile::tempdir().unwrap();
        let template =
            "answers: {{ range .Values.pairs }}{{ semverCompare (first .) (last .) | ternary \"T\" \"F\" }}{{ end }}";
        let files = [("Chart.yaml", "{apiVersion: v2, name: t, version: 1.0.0}"), ("templates/t.yaml", template)];
        crate::files::write_files(&files.map(|(name, text)| (name.into(), text.into())).into(), chart.path()).unwrap();
        let helm = Command::new(Programs::from_env().unwrap().path(Program::Helm4).await.unwrap());
        let values = serde_json::json!({"pairs": pairs}).to_string();
        let output = helm.args(["template", "--values=-"]).arg(chart.path()).stdin(values).run().await.unwrap();
        let answers = output.split_once("answers: ").unwrap().1.trim();

        assert_eq!(answers.len(), pairs.len());
        for ((range, version), answer) in pairs.iter().zip(answers.chars()) {
            assert_eq!(
                Range::parse(range).unwrap().contains(&parse(version).unwrap()),
                answer == 'T',
                "{version} in {range}"
            );
        }
    }

    #[test]
    fn chooses_the_newest_release_in_range() {
        let versions = ["v1.2.3", "1.10.0", "1.11.0-rc.1", "2.0.0", "latest"];
        let chosen = |range| choose(range, versions, "it").ok();
        assert_eq!(
            [chosen("1.x"), chosen("1.2.3"), chosen("latest"), chosen("3")],
            [Some("1.10.0"), Some("v1.2.3"), Some("latest"), None]
        );
    }
}
