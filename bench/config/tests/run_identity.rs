//! Snapshots of the identity encoding. If one fails, every stored record has become stale.

use std::path::Path;

use serde_json::json;
use shiftbench_config::{
    Architecture, BackboneConfig, DeepRunConfig, MethodTerm, PreprocessingStep, ResolvedDataConfig,
    ResolvedRunConfig, ShallowRunConfig, SuiteFile, list_cataloged_methods,
};
use shiftbench_core::Digest;

const SUITE: &str = r#"
name = "snapshot"
protocol = "adaptation"
tasks = "pairs"
dataset.root = "images"
method = [{ name = "erm" }, { name = "cfl", model.frozen_features = true, train.swad = true, train.holdout = 0.2 }]
"#;

fn create_data_config() -> ResolvedDataConfig {
    ResolvedDataConfig {
        classes: vec!["cat".into(), "dog".into()],
        sources: vec![Digest::hash_bytes("source")],
        target: Some(Digest::hash_bytes("target")),
        ..ResolvedDataConfig::default()
    }
}

fn resolve_deep_run(row_index: usize) -> ResolvedRunConfig {
    let file = SuiteFile::parse(Path::new("snapshot.toml"), SUITE, &[]).unwrap();
    let suite = file.resolve_profile("default", &list_cataloged_methods()).unwrap();
    let method = suite.rows[row_index].get_config("", 0).unwrap();
    let backbone = BackboneConfig::new(
        &method.model,
        Architecture::Resnet18,
        Some(Digest::hash_bytes("weights")),
        false,
    );
    ResolvedRunConfig::Deep(
        DeepRunConfig::new(suite.protocol, method, Some(backbone), create_data_config(), 100, 7)
            .into(),
    )
}

fn hash_identity(config: &ResolvedRunConfig) -> String {
    config.to_identity().compute_digest().to_short_hex()
}

#[test]
fn deep_identities_match_snapshots() {
    assert_eq!(hash_identity(&resolve_deep_run(0)), "128b8aa871a7ec4d");
    assert_eq!(hash_identity(&resolve_deep_run(1)), "d9f230541e3d543f");
}

#[test]
fn shallow_identity_matches_snapshot() {
    let method = MethodTerm { name: "pca".into(), hyperparameters: json!({ "dim": 20 }) };
    let data = ResolvedDataConfig {
        table_feature_dim: Some(800),
        preprocess: vec![vec![PreprocessingStep::ZScore]; 2],
        ..create_data_config()
    };
    let config =
        ResolvedRunConfig::Shallow(ShallowRunConfig { method, backbone: None, data }.into());
    assert_eq!(hash_identity(&config), "951e67e5a8b5d0fb");
}
