//! The page of the `shift` command.

use std::path::Path;

use anyhow::Result;
use shiftbench_analysis::{
    CF_FREQUENCY_COUNT, CF_PERMUTATION_COUNT, DomainDistribution, PairDistance, ShiftMeasurement,
};
use shiftbench_core::find_min_max;

use crate::{
    figure::model::{Axis, Figure, Panel},
    formatted_table::FormattedTable,
    page::{Block, FileContents, Page, Section},
    report_index::write_report_index,
    sections::features::{ModelEmbeddings, plot_embeddings},
};

pub struct ShiftReport {
    pub title: String,
    /// Says which features were measured.
    pub feature_description: String,
    pub max_samples_per_domain: usize,
    pub classes: Vec<String>,
    pub measurement: ShiftMeasurement,
}

impl ShiftReport {
    /// Writes the page into `reports_directory/relative_directory`, and returns its table.
    pub fn write_files(
        &self,
        reports_directory: &Path,
        relative_directory: &Path,
    ) -> Result<FormattedTable> {
        let table = self.build_distance_table();
        let sections = vec![
            Section { title: "Distances", blocks: vec![Block::Table(table.clone())] },
            Section {
                title: "Figures",
                blocks: self.plot_figures().into_iter().map(Block::Figure).collect(),
            },
        ];
        let summary = format!(
            "The features are {}, for up to {} samples a domain. Each two domains are centred and scaled together to a mean \
             squared length of 1. Their distance is the unbiased mean of the squared gap in φ over {CF_FREQUENCY_COUNT} standard normal frequencies, so \
             about 0 without a shift. p is from {CF_PERMUTATION_COUNT} random regroupings of their samples, so at least 0.001, and is not \
             corrected for the number of pairs.",
            self.feature_description, self.max_samples_per_domain
        );
        let page = Page { title: self.title.clone(), summary, sections, details: Vec::new() };
        page.write_files(&reports_directory.join(relative_directory), FileContents::new())?;
        write_report_index(reports_directory)?;
        Ok(table)
    }

    fn format_caption(&self, content: &str) -> String {
        format!("{}: {content}.", self.title)
    }

    fn list_domain_names(&self) -> Vec<String> {
        self.measurement.domains.iter().map(|domain| domain.name.clone()).collect()
    }

    fn build_distance_table(&self) -> FormattedTable {
        let caption = self.format_caption("the distance between each two domains' characteristic functions, and its permutation p-value");
        let mut table = FormattedTable::new(
            "distances",
            caption,
            &["domain", "other domain", "CF distance", "p"],
        );
        table.text_columns = vec![1];
        for PairDistance { domain_indices, distance } in &self.measurement.distances {
            let [first, second] =
                domain_indices.map(|index| self.measurement.domains[index].name.clone());
            table.push_row([
                first,
                second,
                format!("{:.4}", distance.distance),
                format!("{:.3}", distance.p_value),
            ]);
        }
        table
    }

    fn plot_figures(&self) -> Vec<Figure> {
        let mut figures = Vec::new();
        if !self.measurement.embeddings.is_empty() {
            let model = ModelEmbeddings { title: "", domains: &self.measurement.embeddings };
            figures =
                plot_embeddings(&[model], &self.list_domain_names(), &self.classes, |content| {
                    self.format_caption(content)
                });
        }
        let norm_panels = vec![self.plot_histograms("", |domain| &domain.norms)];
        let projection_panels = vec![
            self.plot_histograms("first principal component", |domain| &domain.projections[0]),
            self.plot_histograms("skewness-kurtosis projection", |domain| &domain.projections[1]),
        ];
        let projection_content = "the features along the direction of most variance, and along one that is spread out, symmetric and flat";
        for (name, content, x_label, panels) in [
            ("norms", "the features' L2 norms", "feature norm", norm_panels),
            ("projections", projection_content, "projection", projection_panels),
        ] {
            let panels: Vec<Panel> = panels.into_iter().flatten().collect();
            if !panels.is_empty() {
                figures.push(Figure {
                    name: name.into(),
                    caption: self.format_caption(content),
                    legend: self.list_domain_names(),
                    max_columns: 1,
                    x: Axis::numeric(x_label),
                    y: Axis::numeric("samples (%)"),
                    panels,
                });
            }
        }
        figures
    }

    /// Returns one histogram per domain in one panel, or `None` if there are no values.
    fn plot_histograms(
        &self,
        title: &str,
        get_values: impl Fn(&DomainDistribution) -> &[f64],
    ) -> Option<Panel> {
        let domains = &self.measurement.domains;
        let value_range = find_min_max(domains.iter().flat_map(&get_values).copied())?;
        let mut panel = Panel::new(title);
        for (series, domain) in domains.iter().enumerate() {
            panel.add_histogram(series, get_values(domain), value_range);
        }
        Some(panel)
    }
}
