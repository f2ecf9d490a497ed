//! The page of commands, from clap's definitions.

use clap::{Arg, ArgAction, Command};

use super::table::table;

pub fn render(cli: Command) -> String {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let mut text =
        "# Command reference\n\n[Commands](cli.md) explains plans, approval, exit statuses and JSON.\n".to_owned();
    text += "\n## Global options\n";
    text += &options(cli.get_arguments().filter(|arg| arg.is_global_set()));
    for command in cli.get_subcommands_mut() {
        let usage = command.render_usage().to_string();
        let about = command.get_about().expect("every command has a doc comment");
        text +=
            &format!("\n## {}\n\n{about}.\n\n```\n{}\n```\n", command.get_name(), usage.trim_start_matches("Usage: "));
        text += &options(command.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help"));
    }
    text
}

fn options<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    table(["Argument", "Meaning"], args.map(|arg| [spellings(arg), meaning(arg)]))
}

fn spellings(arg: &Arg) -> String {
    let short = arg.get_long().and(arg.get_short()).map(|letter| format!("`-{letter}`, "));
    format!("{}`{arg}`", short.unwrap_or_default())
}

fn meaning(arg: &Arg) -> String {
    let mut sentences = vec![arg.get_help().expect("every argument has a doc comment").to_string()];
    if arg.get_action().takes_values() {
        let values: Vec<_> = arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        sentences.extend((!values.is_empty()).then(|| format!("One of {}", values.join(", "))));
        sentences.extend(arg.get_default_values().iter().map(|value| format!("By default, `{}`", value.display())));
    }
    if matches!(arg.get_action(), ArgAction::Append) && !arg.is_positional() {
        sentences.push("May be repeated".to_owned());
    }
    sentences.join(". ") + "."
}
