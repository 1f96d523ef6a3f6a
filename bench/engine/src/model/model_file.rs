//! An exported model and its safetensors file. Everything but the tensors is JSON metadata, so that
//! torchvision finds only the tensor names that it knows.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftbench_analysis::ShiftScore;
use shiftbench_config::{BackboneConfig, ExportedModelConfig};
use shiftbench_core::{Digest, StateDict, TensorFile, TensorMetadata, write_tensor_file};
use shiftbench_data::FittedPreprocessing;
use shiftbench_shallow::ModelStep;

/// Later versions must still open this format.
const MODEL_FORMAT: u32 = 1;
const FORMAT_KEY: &str = "shiftbench";
const DIGEST_KEY: &str = "sha256";

pub struct ExportedModel {
    pub metadata: ModelMetadata,
    pub(crate) tensors: StateDict,
}

/// Each field is an entry of the file's metadata.
#[derive(Serialize, Deserialize)]
pub struct ModelMetadata {
    pub run: String,
    pub method: String,
    pub step: usize,
    /// In the order of the logits.
    pub classes: Vec<String>,
    pub input: ModelInput,
    /// Applied to the features of a table or of a frozen backbone.
    pub(crate) preprocess: Vec<FittedPreprocessing>,
    pub(crate) classifier: ModelClassifier,
    pub(crate) shift_score: ShiftScore,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum ModelInput {
    Images {
        #[serde(flatten)]
        backbone: BackboneConfig,
        /// The normalization constants, for other programs.
        mean: [f32; 3],
        std: [f32; 3],
    },
    Table {
        #[serde(rename = "width")]
        feature_dim: usize,
        columns: Option<Vec<String>>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum ModelClassifier {
    Network(ExportedModelConfig),
    /// Each step refers to its matrix by tensor name.
    #[serde(rename = "subspace")]
    Shallow {
        steps: Vec<ModelStep<String>>,
    },
}

impl ExportedModel {
    pub fn write(&self, path: &Path) -> Result<()> {
        // Going through text keeps the shortest decimal form of each float32.
        let mut metadata: TensorMetadata =
            serde_json::from_str(&serde_json::to_string(&self.metadata)?)?;
        metadata.insert(FORMAT_KEY.into(), MODEL_FORMAT.into());
        metadata.insert(DIGEST_KEY.into(), hash_tensors(&self.tensors).to_string().into());
        write_tensor_file(path, &self.tensors, metadata)
    }

    pub fn read(path: &Path) -> Result<Self> {
        TensorFile::open(path)
            .and_then(|file| Self::parse(&file))
            .with_context(|| format!("cannot use the model {}", path.display()))
    }

    fn parse(file: &TensorFile) -> Result<Self> {
        let metadata = file.read_metadata();
        let format = metadata
            .get(FORMAT_KEY)
            .and_then(Value::as_u64)
            .context("`shiftbench export` did not write it")?;
        ensure!(format <= MODEL_FORMAT.into(), "it has format {format}, from a newer shiftbench");
        let tensors = file.read_tensors();
        let expected_digest = metadata.get(DIGEST_KEY).and_then(Value::as_str).unwrap_or_default();
        let actual_digest = hash_tensors(&tensors).to_string();
        ensure!(
            expected_digest == actual_digest,
            "tensor checksum mismatch: metadata has sha256 {expected_digest}, tensors hash to {actual_digest}"
        );
        Ok(Self {
            metadata: serde_json::from_value(metadata.into()).context("its metadata is corrupt")?,
            tensors,
        })
    }

    /// Returns whether the model has a network, so that it needs a network backend.
    pub fn needs_network_backend(&self) -> bool {
        !self.takes_tables() || matches!(self.metadata.classifier, ModelClassifier::Network(_))
    }

    pub(crate) fn takes_tables(&self) -> bool {
        matches!(self.metadata.input, ModelInput::Table { .. })
    }

    /// Returns whether the classifier reads pixels, instead of the features of a frozen backbone.
    pub(crate) fn has_trained_backbone(&self) -> bool {
        matches!(&self.metadata.classifier, ModelClassifier::Network(config) if config.model.trainable_backbone().is_some())
    }
}

fn hash_tensors(tensors: &StateDict) -> Digest {
    tensors.iter().flat_map(|(name, tensor)| [name.as_bytes(), &tensor.bytes]).collect()
}
