//! Lists the built-in models, distributions and rules from their definitions, as text or as reference pages.

use crate::algebra::Phase;
use crate::model::{get_builtin_distribution, list_builtin_distributions, list_builtin_models};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Models,
    Distributions,
    Rules,
}

/// One built-in model, distribution or rule.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: &'static str,
    /// The name, with its arguments if it has any.
    pub heading: String,
    pub description: String,
    /// The source text of the definition.
    pub text: String,
}

impl Topic {
    pub fn list_entries(self) -> Vec<Entry> {
        match self {
            Topic::Models => (list_builtin_models().iter())
                .map(|(name, text)| {
                    let (about, source) = text.split_once('\n').unwrap_or_default();
                    Entry {
                        name,
                        heading: name.to_string(),
                        description: about.trim_start_matches("# ").into(),
                        text: source.trim().into(),
                    }
                })
                .collect(),
            Topic::Distributions => list_builtin_distributions()
                .filter_map(|(name, text)| {
                    let definition = get_builtin_distribution(name)?;
                    let arguments: Vec<&str> = definition.arguments.iter().map(|word| &*word.text).collect();
                    let lines: Vec<&str> =
                        text.lines().filter(|line| !line.trim_start().starts_with("about ")).collect();
                    let heading = format!("{name}({})", arguments.join(", "));
                    Some(Entry {
                        name,
                        heading,
                        description: definition.description.as_deref()?.into(),
                        text: lines.join("\n"),
                    })
                })
                .collect(),
            Topic::Rules => (Phase::ALL.iter().flat_map(|phase| phase.list_rules()))
                .map(|rule| {
                    let forms: Vec<&str> = rule.forms.iter().map(|form| form.text).collect();
                    Entry {
                        name: rule.name,
                        heading: rule.name.into(),
                        description: rule.reason.into(),
                        text: forms.join("\n"),
                    }
                })
                .collect(),
        }
    }

    /// Returns the reference page in `docs/`.
    pub fn render_markdown(self) -> String {
        let (title, command, introduction) = match self {
            Topic::Models => {
                ("Built-in models", "models", "Each stands wherever a model file can. Copy one to change it.")
            }
            Topic::Distributions => (
                "Distributions",
                "distributions",
                "Each is defined in [the model language](language.md#distributions), as your own can be.",
            ),
            Topic::Rules => ("Rules", "rules", "[Extending](extending.md#a-rule) explains the notation."),
        };
        let mut page = format!(
            "# {title}\n\n{introduction}\nThis page is the output of `thetahat list {command} --markdown`.\n"
        );
        for entry in self.list_entries() {
            let started_phase = Phase::ALL
                .iter()
                .find(|phase| self == Topic::Rules && phase.list_rules()[0].name == entry.name);
            page.extend(
                started_phase.map(|phase| format!("\n## {phase:?}\n\n{}\n", phase.get_description())),
            );
            let level = if self == Topic::Rules { "###" } else { "##" };
            page += &format!(
                "\n{level} {}\n\n{}.\n\n```\n{}\n```\n",
                entry.heading, entry.description, entry.text
            );
        }
        page
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(formatter, "# {}: {}\n{}", self.heading, self.description, self.text)
    }
}
