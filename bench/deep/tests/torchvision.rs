//! The pretrained ResNets against torchvision's, on real images.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde_json::json;
use shiftbench_backend::open_device;
use shiftbench_config::{Architecture, BatchNormPolicy, DeepRunConfig, ResolvedDataConfig};
use shiftbench_core::{ComputeDevice, Digest, NetworkInputs, SilentProgress};
use shiftbench_data::{
    AugmentationParameters, DataStorage, DatasetCatalogEntry, DecodedImageCache, ImageTransformer,
    PretrainedWeights, read_image_directory,
};
use shiftbench_deep::{Learner, TrainBatch, create_deep_registry};
use shiftbench_nn::WeightsFile;

const IMAGE_SIZE: usize = 224;
const LABELS: [u8; 6] = [0, 1, 2, 2, 1, 0];
const STEP_COUNT: usize = 3;

type ParameterValues = BTreeMap<String, Vec<f32>>;

fn open_storage() -> DataStorage {
    DataStorage::new(
        env::var_os("SHIFTBENCH_DATA").map(PathBuf::from),
        env::var_os("SHIFTBENCH_CACHE").map(PathBuf::from),
        &SilentProgress,
    )
    .unwrap()
}

fn load_photographs() -> Vec<u8> {
    let data = read_image_directory(
        &open_storage()
            .fetch_dataset(&DatasetCatalogEntry::resolve("pacs-sample", None, &[]).unwrap())
            .unwrap(),
    )
    .unwrap();
    let cache = tempfile::tempdir().unwrap();
    let temporary_storage = DataStorage { cache_directory: cache.path().into(), ..open_storage() };
    let images = DecodedImageCache::open(
        &DecodedImageCache::prepare(
            &temporary_storage,
            &data.domains[2],
            IMAGE_SIZE,
            Digest::hash_bytes(""),
        )
        .unwrap(),
    )
    .unwrap();
    let mut pixels = vec![0; STEP_COUNT * LABELS.len() * IMAGE_SIZE * IMAGE_SIZE * 3];
    for (index, image) in pixels.chunks_mut(IMAGE_SIZE * IMAGE_SIZE * 3).enumerate() {
        ImageTransformer::default().transform_image(
            images.get_image(index),
            &AugmentationParameters::create_center_crop(images.get_image(index), 1.0),
            [IMAGE_SIZE as u32; 2],
            image,
        );
    }
    pixels
}

fn create_config(architecture: Architecture, batch_norm: BatchNormPolicy) -> DeepRunConfig {
    let digest = Digest::hash_bytes("");
    let data = ResolvedDataConfig {
        classes: ["a", "b", "c"].map(String::from).into(),
        sources: vec![digest; 2],
        target: Some(digest),
        ..ResolvedDataConfig::default()
    };
    let config = json!({
        "protocol": "generalization",
        "model": {
            "architecture": architecture, "image_size": IMAGE_SIZE, "batch_norm": batch_norm,
            "centre_crop": 1, "frozen_features": false, "head": "linear", "head_width": 0, "head_norm": false,
            "frozen_stages": 0, "dropout": 0, "precision": "float32",
        },
        "train": { "optimiser": "sgd", "learning_rate": 1e-3, "momentum": 0.9, "weight_decay": 1e-2 },
        "terms": [{ "name": "erm", "settings": {} }],
        "data": data,
        "seed": 0,
    });
    serde_json::from_value(config).unwrap()
}

fn read_parameters(learner: &Learner) -> ParameterValues {
    learner
        .parameters()
        .named_values()
        .map(|(name, value)| (name.into(), value.try_into_vec_as().unwrap()))
        .collect()
}

fn run_torchvision(
    config: &DeepRunConfig,
    weights: &Path,
    pixels: &[u8],
    start: &ParameterValues,
) -> ParameterValues {
    let directory = tempfile::tempdir().unwrap();
    let [inputs, outputs] = ["inputs", "outputs"].map(|name| directory.path().join(name));
    let [weight, bias] = ["fc.weight", "fc.bias"]
        .map(|name| start[name].iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
    let tensors = [
        (
            "pixels",
            TensorView::new(
                Dtype::U8,
                vec![STEP_COUNT, LABELS.len(), IMAGE_SIZE, IMAGE_SIZE, 3],
                pixels,
            ),
        ),
        ("labels", TensorView::new(Dtype::U8, vec![LABELS.len()], &LABELS)),
        ("fc.weight", TensorView::new(Dtype::F32, vec![weight.len() / 4], &weight)),
        ("fc.bias", TensorView::new(Dtype::F32, vec![bias.len() / 4], &bias)),
    ];
    safetensors::serialize_to_file(
        tensors.map(|(name, view)| (name, view.unwrap())),
        None,
        &inputs,
    )
    .unwrap();

    let status = Command::new("python3")
        .env(
            "PYTHONPATH",
            env::var_os("SHIFTBENCH_REFERENCE_PYTHONPATH").expect("set by cargo xtask test --full"),
        )
        .args([
            "tests/torchvision_reference.py",
            &config.model.trainable_backbone().unwrap().architecture.to_string(),
            &config.model.batch_norm.to_string(),
        ])
        .args([weights, &inputs, &outputs])
        .status();
    assert!(status.unwrap().success());
    let floats = |view: TensorView| {
        view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    };
    SafeTensors::deserialize(&fs::read(outputs).unwrap())
        .unwrap()
        .iter()
        .map(|(name, view)| (name.into(), floats(view)))
        .collect()
}

fn compute_distance(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
}

fn compute_relative_error(actual: &[f32], expected: &[f32]) -> f64 {
    compute_distance(actual, expected) / compute_distance(expected, &vec![0.0; expected.len()])
}

#[test]
#[ignore = "needs PACS, pretrained weights and PyTorch: cargo xtask test --full"]
fn features_and_three_sgd_steps_match_torchvision() {
    let device = open_device(ComputeDevice::Cpu).unwrap();
    let pixels = load_photographs();
    for architecture in [Architecture::Resnet18, Architecture::Resnet50] {
        let path = PretrainedWeights::for_architecture(architecture)
            .unwrap()
            .fetch_file(&open_storage(), &PretrainedWeights::get_hub_url())
            .unwrap();
        let weights = WeightsFile::read(&path).unwrap();
        assert_eq!(weights.architecture, architecture);
        for batch_norm in [BatchNormPolicy::Frozen, BatchNormPolicy::Training] {
            let config = create_config(architecture, batch_norm);
            let mut learner =
                Learner::new(&config, &create_deep_registry(), Some(&weights.tensors), &device)
                    .unwrap();
            let start = read_parameters(&learner);
            let expected = run_torchvision(&config, &path, &pixels, &start);

            let batches: Vec<&[u8]> = pixels.chunks(pixels.len() / STEP_COUNT).collect();
            let features = compute_relative_error(
                &learner
                    .compute_features(&NetworkInputs::Pixels(batches[0].into()), 0)
                    .try_into_vec_as()
                    .unwrap(),
                &expected["features"],
            );
            for (step, batch) in batches.into_iter().enumerate() {
                learner.train_step(
                    step,
                    &TrainBatch {
                        sources: NetworkInputs::Pixels(batch.into()),
                        labels: LABELS.map(usize::from).into(),
                        target: None,
                    },
                );
            }
            let actual = read_parameters(&learner);
            let concatenate_values = |values: &ParameterValues| {
                actual.keys().flat_map(|name| values[name].clone()).collect::<Vec<_>>()
            };
            let weights = compute_relative_error(
                &concatenate_values(&actual),
                &concatenate_values(&expected),
            );
            // The updates are so small that the weights would match without any step, so each
            // tensor's error is also measured relative to its update.
            let compute_error_per_update = |name: &String| {
                compute_distance(&actual[name], &expected[name])
                    / (compute_distance(&start[name], &expected[name]) + 1e-9)
            };
            let max_update_error = actual.keys().map(compute_error_per_update).fold(0.0, f64::max);
            let statistics = |values: &ParameterValues| {
                Vec::from_iter(
                    actual
                        .keys()
                        .filter(|name| name.contains("running"))
                        .flat_map(|name| values[name].clone()),
                )
            };
            let statistics = compute_relative_error(&statistics(&actual), &statistics(&expected));
            let errors = format!(
                "{architecture}, {batch_norm}: features {features:.1e}, weights {weights:.1e}, running statistics {statistics:.1e}, largest update error {max_update_error:.1e}"
            );
            println!("{errors}");
            assert!(features < 1e-4, "{errors}");
            assert!(weights < 1e-4, "{errors}");
            assert!(statistics < 1e-4, "{errors}");
            assert!(max_update_error < 0.05, "{errors}");
        }
    }
}
