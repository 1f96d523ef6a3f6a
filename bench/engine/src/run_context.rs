//! What all runs of one command have in common: devices, caches and options.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::Result;
use shiftbench_config::{
    Architecture, BackboneConfig, BackboneSource, MethodConfig, Protocol, SuiteConfig,
};
use shiftbench_core::{CodeVersion, Digest, MemoCache, Revisions, SelectionCriterion};
use shiftbench_data::{DataStorage, PretrainedWeights};
use tempfile::TempDir;

use crate::{
    cache::Cache, inference_batches::InferenceHost, network_backend::NetworkBackend,
    resources::Resources,
};

pub struct RunContext<'a> {
    pub backend: Option<&'a dyn NetworkBackend>,
    pub resources: Resources,
    /// The CPU without the network backend, on which shallow methods run.
    pub cpu_resources: Resources,
    pub storage: DataStorage,
    /// The cache of features, checkpoints and weights.
    pub cache: Cache,
    pub protocol: Protocol,
    pub selection: SelectionCriterion,
    pub is_images: bool,
    /// The seconds between saves of a run's state. With `None`, runs neither save nor resume.
    pub save_interval_seconds: Option<f64>,
    /// The checkpoint whose weights are cached, instead of the one that `selection` selects.
    pub exported_step: Option<usize>,
    /// Multiplies every learning rate.
    pub learning_rate_factor: f64,
    pub(crate) code_version: OnceLock<CodeVersion>,
    /// Holds `cache` if the command must recompute everything.
    temporary_cache: Option<TempDir>,
    weights_files: MemoCache<PathBuf, (Architecture, Digest)>,
}

impl<'a> RunContext<'a> {
    pub(crate) fn new(
        suite: &SuiteConfig,
        backend: Option<&'a dyn NetworkBackend>,
        resources: Resources,
        cpu_resources: Resources,
        storage: DataStorage,
    ) -> Self {
        Self {
            backend,
            resources,
            cpu_resources,
            cache: Cache::new(&storage.cache_directory),
            storage,
            protocol: suite.protocol,
            selection: suite.selection,
            is_images: suite.dataset.is_images(),
            save_interval_seconds: None,
            exported_step: None,
            learning_rate_factor: 1.0,
            code_version: OnceLock::new(),
            temporary_cache: None,
            weights_files: MemoCache::default(),
        }
    }

    /// Replaces the cache with an empty one, so that no feature is reused and no model is cached.
    pub(crate) fn use_temporary_cache(&mut self, directory: TempDir) {
        self.cache = Cache::new(directory.path());
        self.temporary_cache = Some(directory);
    }

    pub fn caches_weights(&self) -> bool {
        self.temporary_cache.is_none()
    }

    pub fn inference_host(&self) -> InferenceHost<'_> {
        InferenceHost {
            resources: &self.resources,
            backend: self.backend,
            progress: self.storage.progress,
        }
    }

    pub(crate) fn compute_fingerprint(&self, revisions: &Revisions) -> Digest {
        self.code_version.get().cloned().unwrap_or_default().compute_fingerprint(revisions)
    }

    /// Returns `None` for tables. Pretrained weights have known hashes, so nothing is downloaded.
    pub fn resolve_backbone(&self, method: &MethodConfig) -> Result<Option<BackboneConfig>> {
        if !self.is_images {
            return Ok(None);
        }
        let (architecture, weights) = match &method.model.backbone {
            BackboneSource::Named(architecture) => {
                let pretrained = PretrainedWeights::for_architecture(*architecture);
                (*architecture, pretrained.map(|weights| weights.sha256))
            }
            BackboneSource::File(path) => {
                let identify = || self.inference_host().require_backend()?.identify_weights(path);
                let (architecture, digest) =
                    self.weights_files.get_or_try_insert(path.clone(), identify)?;
                (architecture, Some(digest))
            }
        };
        Ok(Some(BackboneConfig::new(
            &method.model,
            architecture,
            weights,
            self.resources.has_bfloat16,
        )))
    }
}
