//! What every command starts from.

use anyhow::Result;
use engine::{Events, Refusal};
use orchestrator::Environment;
use programs::{Programs, Settings};
use project::{Project, Selection};
use tokio_util::sync::CancellationToken;

use crate::global::{Format, Global};
use crate::output;
use crate::report::Report;

pub struct Context {
    pub global: Global,
    pub programs: Programs,
    /// Shown on standard error as they happen.
    pub events: Events,
    /// Set when the user asks to stop.
    pub interrupt: CancellationToken,
    pub report: Report,
}

impl Context {
    pub fn new(global: Global, report: Report) -> Result<Self> {
        let listener = report.clone();
        let events = Events::default()
            .with(move |event| listener.record(|page| page.hear(event)))
            .with(output::progress::show)
            .with(output::log::keep_event);
        let programs = Programs::new(Settings::from_env(global.offline)?, events.clone());
        Ok(Self { global, programs, events, interrupt: CancellationToken::new(), report })
    }

    pub fn selection(&self) -> Selection {
        Selection { environment: self.global.environment.clone(), vars: self.global.vars.clone() }
    }

    pub fn project(&self) -> Result<Project, Refusal> {
        let project = checkout::load(&self.global.folder, &self.selection())?;
        self.name_in_report(&project);
        output::log::place_in(&project);
        Ok(project)
    }

    async fn trusted_project(&self) -> Result<Project> {
        Ok(self.project()?.with_gaps(checkout::gaps(&self.global.folder, true).await?))
    }

    /// For the commands that also work without a project file, and without trust in the repository.
    pub async fn project_or_empty(&self, is_trusted: bool) -> Result<Project> {
        let gaps = checkout::gaps(&self.global.folder, is_trusted).await?;
        let file = self.global.folder.join(project::FILE_NAME);
        if let Some(error) = checkout::admit(&gaps, &file).err().filter(|_| file.is_symlink()) {
            let message = format!("{} is a link to another file, and {error}", project::FILE_NAME);
            return Err(Refusal::new("project-file", message, "put the project file itself there").into());
        }
        let project = checkout::load_or_empty(&self.global.folder, &self.selection())?;
        self.name_in_report(&project);
        Ok(project.with_gaps(gaps))
    }

    fn name_in_report(&self, project: &Project) {
        let subject = match project.environment.as_str() {
            _ if !project.root.join(project::FILE_NAME).exists() => {
                project.root.file_name().map(|name| name.display().to_string())
            }
            project::DEFAULT_ENVIRONMENT => Some(project.spec.name.clone()),
            environment => Some(format!("{} ({environment})", project.spec.name)),
        };
        self.report.record(|page| page.subject = subject);
    }

    /// The environment as it is now, with the outputs that its stacks have.
    pub async fn environment(&self) -> Result<Environment> {
        let project = orchestrator::with_current_outputs(&self.trusted_project().await?, &self.programs).await?;
        Environment::open(project, &self.programs, &self.events).await
    }

    /// The environment for a plan, which asks the stacks itself.
    pub async fn environment_to_plan(&self) -> Result<Environment> {
        Environment::open(self.trusted_project().await?, &self.programs, &self.events).await
    }

    /// What the global options say about rendering.
    pub fn render_options(&self) -> render::Options {
        render::Options {
            repositories: self.global.repositories.clone(),
            charts: self.global.charts.clone(),
            ..Default::default()
        }
    }

    pub fn wants_json(&self) -> bool {
        self.global.format == Format::Json
    }

    /// Writes words for people, which make way where standard output is for JSON.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.wants_json() {
            output::tell(text);
            return Ok(());
        }
        output::print(text)
    }
}
