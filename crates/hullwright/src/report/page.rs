//! What a report says, as plain data.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::Instant;

use anstyle::Style;
use check::ObjectDiff;
use engine::{Action, Event, Finding, Outcome};
use indexmap::IndexMap;
use jiff::Timestamp;
use model::{ResourceChange, Step, StepId};
use orchestrator::{Change, StepResult};

use crate::output::plan::{ending, has_error, held_back, is_failure, verdict};

pub struct Page {
    pub command: &'static str,
    pub began: Timestamp,
    pub clock: Instant,
    /// The project and its environment, once those are known.
    pub subject: Option<String>,
    /// How it ended, in a sentence.
    pub verdict: String,
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
    /// By unit.
    pub diffs: IndexMap<String, Vec<ObjectDiff>>,
    /// By stack.
    pub resources: IndexMap<String, Vec<ResourceChange>>,
    /// Lists under a heading.
    pub notes: Vec<(&'static str, Vec<String>)>,
    /// When each step ran, in seconds on the clock.
    pub spans: HashMap<String, Range<f64>>,
    held_back: BTreeSet<StepId>,
}

/// A step of a plan, or a unit of a check.
pub struct Row {
    pub step: Step,
    /// What its action is called.
    pub label: String,
    /// Whether it failed, or has an error of its own.
    pub is_faulty: bool,
    pub outcome: Option<Outcome>,
    pub error: Option<String>,
}

impl Row {
    pub fn new(step: Step, is_faulty: bool) -> Self {
        Self { label: step.action.to_string(), step, is_faulty, outcome: None, error: None }
    }
}

impl Page {
    pub(super) fn new(command: &'static str) -> Self {
        Self {
            command,
            began: Timestamp::now(),
            clock: Instant::now(),
            subject: None,
            verdict: String::new(),
            rows: Vec::new(),
            findings: Vec::new(),
            diffs: IndexMap::new(),
            resources: IndexMap::new(),
            notes: Vec::new(),
            spans: HashMap::new(),
            held_back: BTreeSet::new(),
        }
    }

    pub fn plan(&mut self, change: &Change<'_>) {
        self.verdict = verdict(change);
        self.findings.clone_from(&change.findings);
        self.held_back = held_back(change);
        self.rows = change.plan.steps().iter().map(|step| self.row(step)).collect();
        for diff in &change.diff {
            self.diffs.entry(diff.unit.to_string()).or_default().push(diff.clone());
        }
        for (stack, resource) in change.resources() {
            self.resources.entry(stack.to_string()).or_default().push(resource);
        }
    }

    /// Takes the steps as they were finally planned, and the findings that came `later` than the plan.
    pub fn run(&mut self, results: &[StepResult], later: &[Finding]) {
        self.verdict = ending(results, Style::new(), Style::new());
        self.findings.extend_from_slice(later);
        let row = |StepResult { step, outcome, error, .. }: &StepResult| {
            let row = self.row(step);
            Row {
                outcome: Some(*outcome),
                error: error.clone(),
                is_faulty: row.is_faulty || is_failure(*outcome),
                ..row
            }
        };
        self.rows = results.iter().map(row).collect();
    }

    fn row(&self, step: &Step) -> Row {
        let row = Row::new(step.clone(), has_error(step, &self.findings));
        match step.action {
            Action::None if self.held_back.contains(&step.id) => Row { label: "held back".to_owned(), ..row },
            Action::None => Row { label: "no change".to_owned(), ..row },
            _ => row,
        }
    }

    pub fn hear(&mut self, event: &Event) {
        if let Event::Finished { step, outcome, seconds, .. } = event
            && *outcome != Outcome::Skipped
        {
            let now = self.clock.elapsed().as_secs_f64();
            self.spans.insert(step.clone(), now - seconds..now);
        }
    }

    /// The command ended early, for these reasons.
    pub fn abort(&mut self, findings: &[Finding]) {
        self.verdict = format!("The {} did not come to its end.", self.command);
        self.findings.splice(..0, findings.iter().cloned());
    }
}
