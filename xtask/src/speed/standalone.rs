//! Times shiftbench alone, on generated data and without downloads.

use anyhow::Result;

use crate::speed::{
    harness::{Harness, parse_number_after, print_header, sum_record_field, sum_throughput},
    inputs,
};

const DEEP_METHODS: [&str; 15] = [
    "erm", "mmd", "dan", "coral", "dann", "cdan", "cfl", "mixup", "groupdro", "vrex", "hafn",
    "safn", "entropy", "mcc", "aw-mspda",
];
const SHALLOW_METHODS: [&str; 9] =
    ["nn", "pca", "gfk", "tca", "jda", "tjm", "bda", "bdaitl", "meda"];
const RESNET_CONFIG: &str = "model.backbone = 'resnet18'\nmodel.pretrained = false\n";

/// Times whole commands, on a data set and on one that is ten times as large.
pub fn time_commands(harness: &Harness) -> Result<()> {
    let mut rows = Vec::<(&str, Vec<f64>)>::new();
    for count in [100, 1000] {
        let data = inputs::write_images(harness, count, 5, 120)?;
        let head = "model.image_size = 96\nmodel.frozen_features = true\ntrain.steps = 50\nmethod = [{ name = 'erm' }]";
        let first =
            harness.run_suite(&format!("{data}{RESNET_CONFIG}{head}"), Harness::run_isolated)?.0;
        let run = harness.run_isolated("bench suite.toml --dry-run")?.output;
        let run = run
            .lines()
            .find_map(|line| line.strip_prefix("done")?.split_whitespace().next())
            .unwrap_or_default();
        let mut seconds = vec![("bench, with decoding and feature extraction", first.seconds)];
        for (description, arguments) in [
            ("start-up: --version", "--version".into()),
            ("init, which hashes", format!("init images-{count}")),
            ("data audit, which hashes and decodes", format!("data audit images-{count}")),
            ("bench, with nothing to run", "bench suite.toml".into()),
            ("report", "report speed".into()),
            ("shift, with cached features", "shift suite.toml".into()),
            ("export", format!("export {run} --output model.safetensors")),
            ("predict all images", format!("predict model.safetensors images-{count}")),
            ("predict one image", format!("predict model.safetensors images-{count}/a/0/0.bmp")),
        ] {
            seconds.push((description, harness.run_isolated(&arguments)?.seconds));
        }
        rows.resize(seconds.len(), Default::default());
        for (row, (description, time)) in rows.iter_mut().zip(seconds) {
            row.0 = description;
            row.1.push(time);
        }
    }
    print_header(&["seconds", "300 images", "3,000 images", "ratio"]);
    for (description, times) in rows.iter() {
        println!(
            "| {description} | {:.2} | {:.2} | {:.1} |",
            times[0],
            times[1],
            times[1] / times[0]
        );
    }
    Ok(())
}

pub fn time_training(harness: &Harness) -> Result<()> {
    const IMAGE_COUNT: usize = 120;
    let data = inputs::write_images(harness, IMAGE_COUNT, 11, 200)?;
    print_header(&["ResNet-18, images/s", "precision", "batch norm", "training", "evaluation"]);
    for (image_size, batch_size, steps) in [(72, 7, 14), (176, 13, 5)] {
        for (precision, norm) in [
            ("bfloat16", "frozen"),
            ("bfloat16", "training"),
            ("float32", "frozen"),
            ("float32", "training"),
        ] {
            let model = format!(
                "model.image_size = {image_size}\nmodel.precision = '{precision}'\nmodel.batch_norm = '{norm}'\n"
            );
            let train = format!(
                "train = {{ steps = {steps}, score_every = {steps}, batch_size = {batch_size} }}\n"
            );
            let records = harness
                .run_suite(
                    &format!("{data}{RESNET_CONFIG}{model}{train}method = [{{ name = 'erm' }}]"),
                    Harness::run_isolated,
                )?
                .1;
            // An evaluation predicts the target and, without a validation split, all these source samples.
            let evaluation = (3 * IMAGE_COUNT * records.len() * records.len()) as f64
                / sum_record_field(&records, "predict_seconds")?;
            println!(
                "| {image_size} px, {batch_size} per domain | {precision} | {norm} | {:.0} | {evaluation:.0} |",
                sum_throughput(&records)?
            );
        }
    }
    Ok(())
}

/// A head's step is mostly overhead, so it shows the cost of each term independently of a backbone.
pub fn time_deep_methods(harness: &Harness) -> Result<()> {
    let data = inputs::write_images(harness, 60, 12, 32)?;
    print_header(&["a head's step, ms", "10 per domain", "over ERM", "80 per domain", "over ERM"]);
    let mut baseline = None;
    for method in DEEP_METHODS {
        let time_step = |batch_size: usize| {
            let config = format!(
                "model.image_size = 32\nmodel.frozen_features = true\ntrain = {{ steps = 40, batch_size = {batch_size} }}\n"
            );
            let records = harness
                .run_suite(
                    &format!("{data}{RESNET_CONFIG}{config}method = [{{ name = '{method}' }}]"),
                    Harness::run_isolated,
                )?
                .1;
            anyhow::Ok(
                1000.0 / 40.0 * sum_record_field(&records, "train_seconds")? / records.len() as f64,
            )
        };
        let [small, large] = [time_step(10)?, time_step(80)?];
        let erm = baseline.get_or_insert([small, large]);
        println!(
            "| {method} | {small:.2} | {:+.2} | {large:.2} | {:+.2} |",
            small - erm[0],
            large - erm[1]
        );
    }
    Ok(())
}

pub fn time_shallow_methods(harness: &Harness) -> Result<()> {
    print_header(&[
        "seconds of fitting, by samples × features",
        "600 × 150",
        "5,000 × 300",
        "1,400 × 3,000",
    ]);
    let mut rows = SHALLOW_METHODS.map(|method| format!("| {method} |"));
    for (samples, feature_dim) in [(300, 150), (2500, 300), (700, 3000)] {
        let data = inputs::write_tables(harness, samples, feature_dim, 17)?;
        for (row, method) in rows.iter_mut().zip(SHALLOW_METHODS) {
            let records = harness
                .run_suite(
                    &format!("{data}method = [{{ name = '{method}' }}]"),
                    Harness::run_isolated,
                )?
                .1;
            *row += &format!(" {:.2} |", parse_number_after(&records[0], "\"train_seconds\":")?);
        }
    }
    println!("{}", rows.join("\n"));
    Ok(())
}

/// Times whole commands with an empty cache. Training lasts one epoch, so it grows with the data.
pub fn time_scaling(harness: &Harness) -> Result<()> {
    print_header(&[
        "bench",
        "seconds",
        "at ten times the data",
        "ratio",
        "MiB",
        "at ten times",
        "ratio",
    ]);
    for description in ["30,000 × 70 table", "4,500 images"] {
        let run = |times: usize| {
            let data = if description.ends_with("table") {
                inputs::write_tables(harness, 15_000 * times, 70, 9)?
            } else {
                inputs::write_images(harness, 1500 * times, 9, 40)?
                    + "model = { backbone = 'tiny', image_size = 40 }\n"
            };
            anyhow::Ok(harness.run_suite(&format!("{data}train.steps = '1 epoch'\ntrain.score_every = 100000\nmethod = [{{ name = 'cfl' }}]"), Harness::run_isolated)?.0)
        };
        let small = run(1)?;
        let large = run(10)?;
        let format_pair =
            |small: f64, large: f64| format!("{small:.1} | {large:.1} | {:.1}", large / small);
        println!(
            "| {description} | {} | {} |",
            format_pair(small.seconds, large.seconds),
            format_pair(small.peak_mebibytes, large.peak_mebibytes)
        );
    }
    Ok(())
}
