//! Times shiftbench and other programs alternately. `docs/performance.md` specifies the arguments and
//! the output of the baseline scripts.

use std::{
    env,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use xtask::provision;

use crate::{
    cargo::get_workspace_root,
    speed::{
        harness::{Harness, Measurement, parse_number_after, print_header, sum_throughput},
        inputs,
    },
};

const COLUMNS: [&str; 3] = ["shiftbench", "baseline", "ratio"];

fn time_python_script(
    harness: &Harness,
    script: &Path,
    data: Option<&Path>,
    arguments: &str,
) -> Result<Measurement> {
    let mut paths = Vec::from_iter(env::split_paths(&provision::provision_reference_packages()?));
    paths.push(provision::provision_baseline_packages()?);
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", env::join_paths(paths)?).env("PYTHONDONTWRITEBYTECODE", "1");
    // These variables restrict NumPy's BLAS to slower kernels.
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    harness.time_command(command.arg(script).args(data).args(arguments.split_whitespace()))
}

fn find_baseline_script(harness: &Harness, name: &str) -> Result<PathBuf> {
    Ok(harness
        .baselines_directory
        .as_ref()
        .context("this benchmark needs a directory of baselines")?
        .join(name))
}

fn fetch_dataset(harness: &Harness, name: &str) -> Result<PathBuf> {
    let output = harness.run_with_user_cache(&format!("data fetch {name}"))?.output;
    let directory = output
        .lines()
        .last()
        .and_then(|line| line.rsplit_once(": "))
        .context("`data fetch` names the directory")?
        .0;
    Ok(path::absolute(harness.working_directory.join(directory))?)
}

/// Prints the mean rates of `round_count` measurements of both programs, and each round's ratio.
fn print_comparison(
    description: &str,
    round_count: usize,
    pair: impl Fn() -> Result<[f64; 2]>,
) -> Result<()> {
    let pairs = (0..round_count).map(|_| pair()).collect::<Result<Vec<_>>>()?;
    let [shiftbench_value, baseline_value] =
        [0, 1].map(|index| pairs.iter().map(|pair| pair[index]).sum::<f64>() / round_count as f64);
    let ratios: Vec<String> = pairs
        .iter()
        .map(|[shiftbench_value, baseline_value]| {
            format!("{:.2}", shiftbench_value / baseline_value)
        })
        .collect();
    let ratios = if round_count > 1 { format!(" ({})", ratios.join(", ")) } else { String::new() };
    println!(
        "| {description} | {shiftbench_value:.1} | {baseline_value:.1} | {:.2}{ratios} |",
        shiftbench_value / baseline_value
    );
    Ok(())
}

pub fn compare_head_training(harness: &Harness) -> Result<()> {
    print_header(&[&["SAFN's head, samples/s"], &COLUMNS[..]].concat());
    for (feature_dim, class_count, batch_size) in [(2048, 31, 32), (384, 6, 20)] {
        let train = format!(
            "train = {{ steps = 500, batch_size = {batch_size}, optimiser = 'sgd', learning_rate = 1e-3, weight_decay = 5e-4 }}\n"
        );
        let suite = inputs::write_tables(harness, 800, feature_dim, class_count)?
            + &train
            + "method = [{ name = 'safn', model.head = 'afn' }]";
        let script = get_workspace_root().join("xtask/src/speed/pytorch_head.py");
        print_comparison(&format!("{feature_dim} features, {batch_size} per domain"), 2, || {
            let arguments = format!("{feature_dim} {class_count} {batch_size} 500");
            let baseline = time_python_script(harness, &script, None, &arguments)?;
            let (_, records) = harness.run_suite(&suite, Harness::run_isolated)?;
            Ok([sum_throughput(&records)?, parse_number_after(&baseline.output, "samples/s")?])
        })?;
    }
    Ok(())
}

/// A backbone, an image size, a batch size and a number of timed steps.
type TrainingRecipe = (&'static str, usize, usize, usize);

/// Times ERM on the PACS sample. Its smallest domain is the target, to keep evaluation short.
fn time_shiftbench(
    harness: &Harness,
    (backbone, image_size, batch_size, steps): TrainingRecipe,
    precision: &str,
) -> Result<f64> {
    let suite = format!(
        "protocol = 'generalization'\ntasks = [{{ sources = ['art_painting', 'cartoon', 'sketch'], target = 'photo' }}]
        dataset.name = 'pacs-sample'\nmodel = {{ backbone = '{backbone}', image_size = {image_size}, precision = '{precision}' }}
        train = {{ steps = {0}, score_every = {0}, batch_size = {batch_size}, holdout = 0.02 }}\nmethod = [{{ name = 'erm' }}]",
        steps + 2
    );
    sum_throughput(&harness.run_suite(&suite, Harness::run_with_user_cache)?.1)
}

fn time_pytorch(
    harness: &Harness,
    (backbone, image_size, batch_size, steps): TrainingRecipe,
    flags: &str,
) -> Result<f64> {
    let arguments = format!(
        "--backbone {backbone} --target photo --image-size {image_size} --batch-size {batch_size} --steps {steps} {flags}"
    );
    let script = find_baseline_script(harness, "pytorch_erm.py")?;
    let data = fetch_dataset(harness, "pacs-sample")?;
    let baseline = time_python_script(harness, &script, Some(&data), &arguments)?;
    parse_number_after(&baseline.output, "images/s")
}

pub fn compare_with_tuned_pytorch(harness: &Harness) -> Result<()> {
    print_header(&[&["against tuned PyTorch, images/s"], &COLUMNS[..]].concat());
    for recipe in [("resnet18", 128, 16, 30), ("resnet18", 224, 32, 8), ("resnet50", 224, 32, 4)] {
        let pair = || {
            Ok([
                time_shiftbench(harness, recipe, "auto")?,
                time_pytorch(harness, recipe, "--tuned")?,
            ])
        };
        print_comparison(&format!("{} at {} px", recipe.0, recipe.1), 2, pair)?;
    }
    Ok(())
}

pub fn compare_with_plain_pytorch(harness: &Harness) -> Result<()> {
    print_header(&[&["against plain PyTorch, images/s"], &COLUMNS[..]].concat());
    for recipe in [("resnet18", 224, 32, 4), ("resnet50", 224, 32, 2)] {
        let baseline_rate = time_pytorch(harness, recipe, "--warm-up 1")?;
        for precision in ["auto", "float32"] {
            print_comparison(&format!("{} at {} px, {precision}", recipe.0, recipe.1), 1, || {
                Ok([time_shiftbench(harness, recipe, precision)?, baseline_rate])
            })?;
        }
    }
    Ok(())
}

/// Compares shiftbench's whole command with the baseline's, and with the baseline's fitting alone.
pub fn compare_shallow_methods(harness: &Harness) -> Result<()> {
    let script = find_baseline_script(harness, "subspace.py")?;
    let data = fetch_dataset(harness, "office-caltech")?;
    print_header(&["the 12 SURF tasks, seconds", "shiftbench", "baseline", "baseline's fitting"]);
    for method in ["nn", "tca", "jda", "tjm", "bda", "bdaitl"] {
        let mut shiftbench_seconds = f64::INFINITY;
        let mut baseline_seconds = f64::INFINITY;
        let mut fit_seconds = f64::INFINITY;
        // Only NN is short enough for noise to matter.
        let round_count = if method == "nn" { 5 } else { 1 };
        for _ in 0..round_count {
            harness.delete_results()?;
            let command = format!("bench office-caltech --only method={method}");
            shiftbench_seconds =
                shiftbench_seconds.min(harness.run_with_user_cache(&command)?.seconds);
            let baseline = time_python_script(harness, &script, Some(&data), method)?;
            baseline_seconds = baseline_seconds.min(baseline.seconds);
            fit_seconds = fit_seconds.min(parse_number_after(&baseline.output, "seconds")?);
        }
        println!(
            "| {method} | {shiftbench_seconds:.2} | {baseline_seconds:.2} | {fit_seconds:.2} |"
        );
    }
    Ok(())
}
