//! Every model's derivation, in every format.

use std::process::Command;

use thetahat::Model;
use thetahat::derivation::{Derivation, Detail};
use thetahat::model::list_builtin_models;
use thetahat::render::{Format, Style};
use unicode_width::UnicodeWidthStr;

use crate::support::{TemporaryDirectory, run_command};

const ODD_NAMES: &str = r"data `x%`, `a&b #$ {~^\}`, `<script>`, größe, 体重; param a_b, θ, body_mass; param σ > 0
    `x%` ~ Normal(a_b + θ * `a&b #$ {~^\}` + body_mass * `<script>` + größe * 体重, σ)";

/// The built-in models, the examples, the tests' own models, and two that are hard to set.
fn derivations() -> Vec<(String, Derivation)> {
    let mut models: Vec<(String, String)> =
        list_builtin_models().iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    for directory in ["examples", "tests/models"] {
        for entry in
            std::fs::read_dir(format!("{}/{directory}", env!("CARGO_MANIFEST_DIR"))).into_iter().flatten()
        {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "mle") {
                models.push((path.display().to_string(), std::fs::read_to_string(path).unwrap()));
            }
        }
    }
    let terms: Vec<String> = (1..14).map(|k| format!("sin({k} * a * t) / (b + t^{k})")).collect();
    let long = format!(
        "data y, t > 0; param a, b > 0; likelihood 1 / sqrt(y + ({0})^2) * y^({0})",
        terms.join(" + ")
    );
    models.extend([("odd names".into(), ODD_NAMES.into()), ("long".into(), long)]);
    models.into_iter().map(|(name, text)| (name, Model::parse(&text).unwrap().derive())).collect()
}

fn full() -> Style {
    Style { detail: Detail::Full, ..Style::default() }
}

#[test]
fn text_fits_its_width_and_markdown_survives_github() {
    for (name, derivation) in derivations() {
        for (width, ascii) in [(60, false), (80, true), (120, false)] {
            let text = derivation.render(Format::Text, &Style { width, ascii, ..full() });
            assert_eq!(
                text.lines().find(|line| line.width() > width || line.ends_with(' ')),
                None,
                "{name} at {width}"
            );
            assert!(text.is_ascii() || !ascii, "{name}");
            assert!(
                !text.contains("<U+") || name == "odd names",
                "{name} has a sign with no ASCII form:\n{text}"
            );
        }
        let markdown = derivation.render(Format::Markdown, &full());
        for formula in markdown.replace("$$", "$").split('$').skip(1).step_by(2) {
            let escapes = formula.split('\\').skip(1).any(|rest| !rest.starts_with(char::is_alphabetic));
            assert!(
                !escapes && !formula.contains(['<', '>', '*', '`']) && !formula.contains("}_{"),
                "{name}: {formula}"
            );
        }
    }
}

#[test]
#[ignore = "needs pdflatex"]
fn latex_compiles_with_no_line_off_the_page() {
    let (derivations, scratch) = (derivations(), TemporaryDirectory::new());
    for document in [true, false] {
        let mut source = String::from(if document {
            ""
        } else {
            "\\documentclass{article}\\usepackage{amsmath}\\allowdisplaybreaks\\begin{document}\n"
        });
        for (name, derivation) in &derivations {
            let page = derivation.render(Format::Latex, &Style { document, ..full() });
            assert!(
                !page.contains("[U+") || name == "odd names",
                "{name} has a sign with no TeX form:\n{page}"
            );
            // The documents are joined into one, under the first one's preamble.
            let (preamble, body) = page.split_at(page.find("\\subsection").unwrap());
            source += if source.is_empty() { preamble } else { "" };
            source += &format!("\\typeout{{{name}}}\n{}\\clearpage\n", body.replace("\\end{document}", ""));
        }
        let file = scratch.write_file("all.tex", source + "\\end{document}\n");
        let output = Command::new("pdflatex")
            .args(["-halt-on-error", "-draftmode", "-output-directory", &scratch.get_path(""), &file])
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&std::fs::read(scratch.get_path("all.log")).unwrap()).into_owned();
        let faults = ["Overfull", "Missing character", "LaTeX Warning", "amsmath Warning"];
        assert!(output.status.success() && !faults.iter().any(|fault| log.contains(fault)), "{log}");
    }
}

#[test]
fn json_formulas_read_back_in_the_model_language() {
    let json = run_command(&["derive", "normal", "--format", "json"]).assert_success().parse_json();
    let model = Model::builtin("normal").unwrap();
    let read = |formula: &serde_json::Value| model.parse_formula(formula.as_str().unwrap()).unwrap();
    assert_eq!(read(&json["closed_form"]["mu"]), model.parse_formula("sum(y) / n").unwrap());
    let chain =
        &json["chains"].as_array().unwrap().iter().find(|chain| chain["title"] == "Log-likelihood").unwrap();
    let last = chain["steps"].as_array().unwrap().last().unwrap();
    assert_eq!(read(&last["expr"]), read(&json["loglik"]));
    assert!(["rule", "says", "latex"].iter().all(|key| last[key].is_string()));
    assert_eq!(json["hessian"].as_array().unwrap().len(), 3);
}

#[test]
fn html_keeps_names_as_text_and_opens_a_step_to_its_rule() {
    let page = run_command(&["derive", "-e", ODD_NAMES, "--format", "html"]).assert_success().stdout;
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;") && page.contains("a&amp;b"));
    assert!(page.contains("<code>log-of-product</code>") && !page.contains("http"));
}

#[test]
fn more_detail_shows_more_and_a_pipe_gets_no_colour() {
    let [brief, normal, full] = ["brief", "normal", "full"]
        .map(|detail| run_command(&["derive", "logistic", "--detail", detail]).assert_success().stdout);
    assert!(brief.len() < normal.len() && normal.len() < full.len());
    assert!(brief.contains("∑ᵢ (yᵢ − hᵢ) xᵢⱼ") && !normal.contains('\x1b'));
}

#[test]
fn an_option_for_another_format_is_refused() {
    run_command(&["derive", "normal", "--format", "markdown", "--document"])
        .assert_usage_error(&["--format latex"]);
    run_command(&["derive", "normal", "--format", "html", "--ascii"]).assert_usage_error(&["--format text"]);
}
