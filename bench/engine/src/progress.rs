//! Progress on standard error: bars on a terminal, and log lines elsewhere.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use shiftbench_analysis::select_checkpoint;
use shiftbench_core::{ProgressReporter, SelectionCriterion, lock_mutex};
use shiftbench_store::RunOutcome;
use tracing::info;

/// Without a terminal, the longest time between two log lines during training.
const PROGRESS_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// The progress bar of downloads, decoding and feature extraction.
pub static STAGE_PROGRESS: StageProgress = StageProgress(Mutex::new(None));

pub struct StageProgress(Mutex<Option<ProgressBar>>);

impl ProgressReporter for StageProgress {
    fn start_stage(&self, description: &str, total: Option<u64>) {
        self.finish_stage();
        info!("{description}");
        let template =
            if total.is_some() { "[{bar:30}] {percent}%, {eta} left" } else { "{bytes}" };
        *lock_mutex(&self.0) = Some(create_bar(total.unwrap_or(u64::MAX), template));
    }

    fn advance_stage(&self, amount: u64) {
        if let Some(bar) = &*lock_mutex(&self.0) {
            bar.inc(amount);
        }
    }

    fn finish_stage(&self) {
        *lock_mutex(&self.0) = None;
    }
}

/// One bar for all runs, and one for each active run.
pub(crate) struct RunProgress {
    bars: MultiProgress,
    total_bar: ProgressBar,
    active_bars: HashMap<usize, ProgressBar>,
    finished_count: usize,
    run_count: usize,
    last_log_time: Instant,
}

impl RunProgress {
    pub fn new(run_count: usize, total_step_count: usize) -> Self {
        let bars = MultiProgress::with_draw_target(select_render_target());
        let total_bar =
            bars.add(create_bar(total_step_count as u64, "[{bar:30}] {percent}%, {msg}"));
        Self {
            bars,
            total_bar,
            active_bars: HashMap::new(),
            finished_count: 0,
            run_count,
            last_log_time: Instant::now(),
        }
    }

    pub fn start_run(&mut self, run_index: usize, title: String, step_count: usize) {
        let bar = create_bar(step_count as u64, "[{bar:30}] {pos}/{len} {msg}").with_message(title);
        self.active_bars.insert(run_index, self.bars.add(bar));
    }

    pub fn advance_run(&mut self, run_index: usize, completed_steps: usize) {
        let bar = &self.active_bars[&run_index];
        let completed_steps = completed_steps as u64;
        let step_count = bar.length().unwrap_or(0);
        self.total_bar.inc(completed_steps - bar.position());
        bar.set_position(completed_steps);
        self.total_bar.set_message(format!(
            "{} of {} runs{}",
            self.finished_count,
            self.run_count,
            self.format_time_left()
        ));
        if self.bars.is_hidden()
            && completed_steps < step_count
            && self.last_log_time.elapsed() > PROGRESS_LOG_INTERVAL
        {
            self.log_line(&format!("{}: step {completed_steps} of {step_count}", bar.message()));
        }
    }

    pub fn finish_run(&mut self, run_index: usize, summary: &str) {
        let bar = self.active_bars.remove(&run_index).expect("the run was started");
        self.total_bar.dec_length(bar.length().unwrap_or(0) - bar.position());
        self.finished_count += 1;
        self.log_line(&format!("{}: {summary}", bar.message()));
    }

    fn log_line(&mut self, text: &str) {
        let line = format!(
            "[{}/{}{}] {text}",
            self.finished_count,
            self.run_count,
            self.format_time_left()
        );
        self.bars.suspend(|| info!("{line}"));
        self.last_log_time = Instant::now();
    }

    /// Extrapolates from the mean rate since the start, which includes the time of evaluations.
    fn format_time_left(&self) -> String {
        let completed = self.total_bar.position();
        let total = self.total_bar.length().unwrap_or(0);
        if completed == 0 || completed >= total {
            return String::new();
        }
        let time_left =
            self.total_bar.elapsed().mul_f64((total - completed) as f64 / completed as f64);
        format!(", {} left", HumanDuration(time_left))
    }
}

/// Returns the accuracy and the throughput of a run, or the cause of its failure.
pub(crate) fn summarize_outcome(outcome: &RunOutcome, criterion: SelectionCriterion) -> String {
    let output = match outcome {
        RunOutcome::Failed(failure) => return failure.cause.clone(),
        RunOutcome::Ok(output) => output,
    };
    let accuracy = select_checkpoint(criterion, &output.checkpoints)
        .and_then(|checkpoint| checkpoint.target.accuracy);
    let result = accuracy.map_or("done".into(), |accuracy| format!("{accuracy:.1}%"));
    match output.timings.train_images_per_second {
        Some(throughput) => format!("{result}, {throughput:.0} samples/s"),
        None => result,
    }
}

fn create_bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template)
        .expect("the template is valid")
        .progress_chars("=> ");
    ProgressBar::with_draw_target(Some(length), select_render_target())
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Bars are hidden under `--quiet`.
fn select_render_target() -> indicatif::ProgressDrawTarget {
    if tracing::enabled!(tracing::Level::INFO) {
        indicatif::ProgressDrawTarget::stderr()
    } else {
        indicatif::ProgressDrawTarget::hidden()
    }
}
