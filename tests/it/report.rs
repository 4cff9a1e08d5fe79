//! `fit --report` and `--plots`.

use std::fmt::Write;
use std::process::Command;

use crate::support::{TemporaryDirectory, run_command};

const CIRCLE: &str =
    "data y in {0, 1}; data x = [1, u^2, v^2]; param theta[x]; y ~ Bernoulli(sigmoid(dot(theta, x)))";
const LINE: &str = "data u, v; param a, b; v ~ Normal(a * u + b, 1)";

/// Points of a square, mostly of class 1 within a circle of radius 0.7.
fn write_points(scratch: &TemporaryDirectory, header: &str, rows: usize) -> String {
    let (mut text, mut random) = (format!("{header}\n"), fastrand::Rng::with_seed(1));
    for _ in 0..rows {
        let [u, v] = [(); 2].map(|()| 2.0 * random.f64() - 1.0);
        let y = random.f64() < 1.0 / (1.0 + (20.0 * (u * u + v * v - 0.49)).exp());
        writeln!(text, "{},{u:.3},{v:.3}", u8::from(y)).unwrap();
    }
    scratch.write_file("points.csv", text)
}

fn render_report(scratch: &TemporaryDirectory, arguments: &[&str]) -> String {
    let path = scratch.get_path("report.html");
    run_command(&[&["fit"], arguments, &["--report", &path]].concat()).assert_success();
    std::fs::read_to_string(path).unwrap()
}

fn list_figure_names(page: &str) -> Vec<&str> {
    page.split("<figure id=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn the_figures_follow_the_structure_of_the_model() {
    let scratch = TemporaryDirectory::new();
    let data = write_points(&scratch, "y,u,v", 300);
    let written_out = "data y in {0, 1}; data u; param a, b; h = 1 / (1 + exp(-a - b * u)); likelihood h^y * (1 - h)^(1 - y)";
    for (model, expected) in [
        (CIRCLE, &["boundary", "probability", "iterations", "profile-2-theta-u-2", "residuals"][..]),
        (written_out, &["probability", "contours", "profile-1-a"]),
        (LINE, &["data", "contours", "residuals"]),
        ("data y; param p; y ~ Bernoulli(p)", &["data", "likelihood", "profile-1-p"]),
        ("data y; param p; y ~ Bernoulli(p); p ~ Beta(20, 20)", &["data", "prior-1-p"]),
        ("data u; param low, high; u ~ Uniform(low, high)", &["data", "profile-2-high"]),
        (
            "data y = factor(y); data x = [1, u, v]; param W[y, x]; y ~ Categorical(softmax(W * x))",
            &["boundary"],
        ),
    ] {
        let page = render_report(&scratch, &["-e", model, &data]);
        assert!(
            expected.iter().all(|name| list_figure_names(&page).contains(name)),
            "{model}: {:?}",
            list_figure_names(&page)
        );
        assert!(page.contains("<details") && !page.contains("NaN"), "{model}");
    }
}

#[test]
fn the_boundary_of_squared_features_is_a_closed_curve() {
    let scratch = TemporaryDirectory::new();
    run_command(&[
        "fit",
        "-e",
        CIRCLE,
        &write_points(&scratch, "y,u,v", 1000),
        "--plots",
        &scratch.get_path("new/plots"),
    ])
    .assert_success();
    let svg = std::fs::read_to_string(scratch.get_path("new/plots/boundary.svg")).unwrap();
    let line = svg.lines().rfind(|line| line.contains("<polyline") && line.contains("#1C2128")).unwrap();
    let vertices: Vec<&str> =
        line.split("points=\"").nth(1).unwrap().split('"').next().unwrap().split_whitespace().collect();
    assert!(vertices.len() > 100 && vertices.first() == vertices.last(), "{line}");
}

#[test]
fn the_confusion_table_counts_by_weight() {
    let scratch = TemporaryDirectory::new();
    let data = scratch.write_file("counts.csv", "y,u,w\n0,0,7\n1,0,2\n0,1,3\n1,1,8\n");
    let page = render_report(
        &scratch,
        &["-e", "data y, u, w; param a, b; weight w; y ~ Bernoulli(sigmoid(a + b * u))", &data],
    );
    assert!(
        page.contains("y = 0</th><td>7</td><td>3</td>")
            && page.contains("y = 1</th><td>2</td><td>8</td>")
            && page.contains("75.0%")
    );
}

#[test]
fn columns_and_levels_stay_text() {
    let scratch = TemporaryDirectory::new();
    let page = render_report(&scratch, &["logistic", &write_points(&scratch, "y,<script>,a&b", 200)]);
    assert!(
        list_figure_names(&page).contains(&"boundary") && !page.contains("<script") && !page.contains("a&b")
    );
    let svg = page.split("<svg").nth(1).unwrap();
    assert!(svg.contains("&lt;script&gt;") && svg.contains("a&amp;b"));
    let data =
        scratch.write_file("levels.csv", "y,u\n<script>,1\na&b,2\n<script>,3\na&b,1\n<script>,2\na&b,4\n");
    let page = render_report(&scratch, &["multinomial", &data]);
    assert!(page.contains("predicted a&amp;b") && !page.contains("<script"));
}

#[test]
fn a_large_fit_gives_a_small_page_that_states_its_sampling() {
    let scratch = TemporaryDirectory::new();
    let page = render_report(&scratch, &["-e", CIRCLE, &write_points(&scratch, "y,u,v", 100_000)]);
    assert!(
        page.len() < 1_000_000
            && page.contains("1500 of the 100000 rows")
            && page.contains("drawn from the Hessian")
    );
}

#[test]
fn a_fit_with_no_maximum_reports_it_and_has_no_profile() {
    let scratch = TemporaryDirectory::new();
    let (data, path) =
        (scratch.write_file("apart.csv", "y,u\n0,1\n0,2\n1,3\n1,4\n"), scratch.get_path("report.html"));
    assert_eq!(run_command(&["fit", "logistic", &data, "--report", &path]).exit_code, 1);
    let page = std::fs::read_to_string(path).unwrap();
    assert!(
        page.contains("There is no maximum")
            && !list_figure_names(&page).iter().any(|name| name.starts_with("profile"))
    );
}

#[test]
fn a_report_changes_no_result_and_overwrites_no_input() {
    let scratch = TemporaryDirectory::new();
    let data = write_points(&scratch, "y,u,v", 50);
    let fit = ["fit", "logistic", &data, "--json"];
    assert_eq!(
        run_command(&[&fit[..], &["--report", &scratch.get_path("report.html")]].concat()).stdout,
        run_command(&fit).assert_success().stdout
    );
    run_command(&["fit", "logistic", &data, "--report", &data]).assert_usage_error(&["will not overwrite"]);
    run_command(&["fit", "logistic", &data, "--plots", &data])
        .assert_usage_error(&["cannot be made a directory"]);
}

#[test]
#[ignore = "needs Chromium"]
fn every_examples_report_fits_a_phone_and_loads_nothing() {
    const CHECK: &str = "<script>onload = () => document.body.textContent = [...document.querySelectorAll('iframe')].map(frame => {
        const page = frame.contentDocument.documentElement, loads = frame.contentWindow.performance.getEntriesByType('resource');
        const isSound = page.scrollWidth <= 390 && loads.length == 0 && page.querySelector('svg') && page.querySelector('math');
        return isSound ? 'sound-' + 'page' : frame.src + ' is ' + page.scrollWidth + ' wide with ' + loads.length + ' loads';
    }).join('; ')</script>";
    let scratch = TemporaryDirectory::new();
    let mut frames = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap() {
        let model = entry.unwrap().path();
        let data = model.with_extension("csv");
        if model.extension().is_some_and(|extension| extension == "mle") && data.exists() {
            let name = format!("{}.html", model.file_stem().unwrap().display());
            scratch.write_file(
                &name,
                render_report(&scratch, &[model.to_str().unwrap(), data.to_str().unwrap()]),
            );
            frames.push(format!("<iframe src='{name}' width='390' height='800'></iframe>"));
        }
    }
    let page = scratch.write_file("all.html", format!("<!doctype html><body>{}{CHECK}", frames.concat()));
    // Chromium's sandbox does not start for root.
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let output = Command::new("chromium")
        .args(["--headless", "--disable-gpu", "--disable-background-networking"])
        .arg("--allow-file-access-from-files")
        .args(is_root.then_some("--no-sandbox"))
        .args(["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--dump-dom"])
        .args([format!("--user-data-dir={}", scratch.get_path("profile")), format!("file://{page}")])
        .output()
        .unwrap();
    let (dom, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(!frames.is_empty() && dom.matches("sound-page").count() == frames.len(), "{dom}");
    assert!(!log.contains(":CONSOLE"), "{log}");
}
