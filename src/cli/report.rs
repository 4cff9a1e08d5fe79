//! `thetahat fit --report` and `--plots`

use std::path::{Path, PathBuf};

use thetahat::report::Report;

use super::destination::Destination;
use super::output::{Failure, print_note};

#[derive(clap::Args)]
#[group(id = "report_outputs")]
pub struct Args {
    /// Write a page with the estimates, figures and derivation
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write each figure as an SVG file in this directory
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
}

/// The output paths of a report.
pub struct ReportOutputs<'p> {
    page: Option<Destination>,
    output_directory: Option<&'p Path>,
    /// The command's other inputs and outputs, which must not be overwritten.
    reserved_paths: Vec<&'p Path>,
}

impl Args {
    /// Validates the paths before the fit runs. `None` if no report was requested.
    pub fn create_outputs<'p>(
        &'p self,
        reserved_paths: impl IntoIterator<Item = &'p Path>,
    ) -> Result<Option<ReportOutputs<'p>>, Failure> {
        let mut reserved_paths: Vec<&Path> = reserved_paths.into_iter().collect();
        if let Some(output_directory) = &self.plots {
            std::fs::create_dir_all(output_directory).map_err(|error| {
                Failure::in_file(output_directory, format!("cannot be made a directory: {error}"))
            })?;
        }
        let page = self
            .report
            .as_ref()
            .map(|path| Destination::new(path, reserved_paths.iter().copied()))
            .transpose()?;
        reserved_paths.extend(self.report.as_deref());
        Ok((page.is_some() || self.plots.is_some()).then_some(ReportOutputs {
            page,
            output_directory: self.plots.as_deref(),
            reserved_paths,
        }))
    }
}

impl ReportOutputs<'_> {
    /// `model` and `data` are as the command line gave them.
    pub fn write_report(&self, report: &Report, model: &str, data: &Path) -> Result<(), Failure> {
        let get_file_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let model = if model == "-e" { "A model".into() } else { get_file_name(Path::new(model)) };
        let title =
            if data == Path::new("-") { model } else { format!("{model} fitted to {}", get_file_name(data)) };
        self.page.iter().try_for_each(|page| page.write(report.render_html(&title).as_bytes()))?;
        let Some(output_directory) = self.output_directory else { return Ok(()) };
        if report.get_figures().is_empty() {
            print_note("this fit has no figures");
        }
        report.get_figures().iter().try_for_each(|figure| {
            let path = output_directory.join(format!("{}.svg", figure.name));
            Destination::new(&path, self.reserved_paths.iter().copied())?.write(figure.svg.as_bytes())
        })
    }
}
