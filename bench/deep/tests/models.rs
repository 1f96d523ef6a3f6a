//! Frozen stages, and weights files.

use std::collections::{BTreeMap, BTreeSet};

use safetensors::{Dtype, tensor::TensorView};
use serde_json::json;
use shiftbench_backend::open_device;
use shiftbench_config::{Architecture, DeepRunConfig, ResolvedDataConfig};
use shiftbench_core::{ComputeDevice, Digest, NetworkInputs};
use shiftbench_deep::{Learner, TrainBatch, create_deep_registry};
use shiftbench_nn::WeightsFile;

fn create_learner(
    batch_norm: &str,
    frozen_stages: usize,
    weights: Option<&WeightsFile>,
    seed: u64,
) -> Learner {
    let digest = Digest::hash_bytes("");
    let data = ResolvedDataConfig {
        classes: vec!["a".into(), "b".into()],
        sources: vec![digest],
        target: Some(digest),
        ..ResolvedDataConfig::default()
    };
    let config = json!({
        "protocol": "generalization",
        "model": {
            "architecture": "tiny", "image_size": 32, "batch_norm": batch_norm,
            "centre_crop": 1, "frozen_features": false, "head": "linear", "head_width": 0, "head_norm": false,
            "frozen_stages": frozen_stages, "dropout": 0, "precision": "float32",
        },
        "train": {},
        "terms": [{ "name": "erm", "settings": {} }],
        "data": data,
        "seed": seed,
    });
    let config: DeepRunConfig = serde_json::from_value(config).unwrap();
    Learner::new(
        &config,
        &create_deep_registry(),
        weights.map(|file| &file.tensors),
        &open_device(ComputeDevice::Cpu).unwrap(),
    )
    .unwrap()
}

fn read_parameters(learner: &Learner) -> BTreeMap<String, Vec<f32>> {
    learner
        .parameters()
        .named_values()
        .map(|(name, value)| (name.into(), value.try_into_vec_as().unwrap()))
        .collect()
}

#[test]
fn step_updates_only_trainable_stages() {
    let images = TrainBatch {
        sources: NetworkInputs::Pixels(
            (0..4 * 32 * 32 * 3).map(|index: usize| (index * index % 251) as u8).collect(),
        ),
        labels: vec![0, 1, 1, 0],
        target: None,
    };
    for (batch_norm, frozen_stages) in ["frozen", "training"]
        .into_iter()
        .flat_map(|mode| (0..=5).map(move |stages| (mode, stages)))
    {
        let mut learner = create_learner(batch_norm, frozen_stages, None, 0);
        let before = read_parameters(&learner);
        learner.train_step(0, &images);
        let changed: BTreeSet<String> = read_parameters(&learner)
            .into_iter()
            .filter(|(name, value)| before[name] != *value)
            .map(|(name, _)| name)
            .collect();
        let should_change = |name: &&String| {
            let stage = name.strip_prefix("layer").map_or(0, |rest| rest[..1].parse().unwrap());
            name.starts_with("fc.")
                || stage >= frozen_stages && (batch_norm == "training" || !name.contains("running"))
        };
        assert_eq!(
            changed,
            before.keys().filter(should_change).cloned().collect(),
            "{batch_norm}, {frozen_stages}"
        );
    }
}

/// Saves a tiny backbone whose every value is its tensor's index, after `edit`.
fn save_and_read_weights(
    edit: impl Fn(&mut BTreeMap<String, Vec<usize>>),
) -> anyhow::Result<WeightsFile> {
    let mut shapes = BTreeMap::new();
    let sizes = read_parameters(&create_learner("frozen", 0, None, 0));
    for (name, value) in &sizes {
        let norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1");
        let out_channels = sizes[&norm].len();
        let size = if name == "conv1.weight" {
            7
        } else if name.contains("conv") {
            3
        } else {
            1
        };
        let shape = if norm == *name {
            vec![out_channels]
        } else {
            vec![out_channels, value.len() / out_channels / size / size, size, size]
        };
        shapes.insert(name.clone(), shape);
    }
    edit(&mut shapes);
    let bytes: Vec<Vec<u8>> = shapes
        .values()
        .zip(0..)
        .map(|(shape, index)| f64::from(index).to_le_bytes().repeat(shape.iter().product()))
        .collect();
    let views = shapes.iter().zip(&bytes).map(|((name, shape), bytes)| {
        (name, TensorView::new(Dtype::F64, shape.clone(), bytes).unwrap())
    });
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("own.safetensors");
    safetensors::serialize_to_file(views, None, &path).unwrap();
    WeightsFile::read(&path)
}

#[test]
fn weights_file_initializes_backbone_but_not_classifier() {
    let file = save_and_read_weights(|_| {}).unwrap();
    assert_eq!(file.architecture, Architecture::Tiny);
    let initial_values = read_parameters(&create_learner("frozen", 0, None, 3));
    for ((name, value), index) in
        read_parameters(&create_learner("frozen", 0, Some(&file), 3)).into_iter().zip(0u8..)
    {
        assert_eq!(
            value,
            if name.starts_with("fc.") {
                initial_values[&name].clone()
            } else {
                vec![index.into(); value.len()]
            },
            "{name}"
        );
    }
}

#[test]
fn rejects_weights_of_another_architecture() {
    let get_error = |name: &str, shape: Option<usize>| {
        let file = save_and_read_weights(|shapes| {
            drop(match shape {
                Some(length) => shapes.insert(name.into(), vec![length]),
                None => shapes.remove(name),
            })
        });
        format!("{:#}", file.err().unwrap())
    };
    assert!(get_error("layer2.0.bn1.bias", None).contains("missing tensor `layer2.0.bn1.bias`"));
    assert!(get_error("bn1.bias", Some(3)).contains("`bn1.bias` has the shape [3]"));
    assert!(
        get_error("layer1.2.bn1.bias", Some(16)).contains("has the tensor `layer1.2.bn1.bias`")
    );
}
