//! The inputs of runs: weights, decoded images and features. Each is prepared once, and cached by
//! content.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use shiftbench_config::{BackboneConfig, BackboneSource, MethodConfig, ResolvedModelConfig};
use shiftbench_core::{Digest, MemoCache, StateDict, get_revisions};
use shiftbench_data::{
    DecodedImageCache, DomainSubset, FeatureCache, ImageTransformer, PretrainedWeights, SuiteData,
};
use shiftbench_shallow::FeatureDomain;
use tracing::warn;

use crate::run_context::RunContext;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FeatureKey {
    domain_index: usize,
    sample_count: usize,
    /// The hash of the samples, the backbone and the preprocessing steps.
    recipe: Digest,
}

/// A cache file, and the index in that file of each sample of a [`DomainSubset`].
pub struct InputFile {
    pub path: PathBuf,
    pub sample_indices: Vec<usize>,
}

pub struct InputProvider<'a> {
    pub context: &'a RunContext<'a>,
    data: &'a SuiteData,
    weights_paths: MemoCache<Digest, PathBuf>,
    /// By domain index and image size.
    image_paths: MemoCache<(usize, usize), PathBuf>,
    /// By domain index and backbone.
    extracted_paths: MemoCache<(usize, Digest), PathBuf>,
    preprocessed_paths: MemoCache<FeatureKey, PathBuf>,
    feature_domains: MemoCache<FeatureKey, Arc<FeatureDomain>>,
}

impl<'a> InputProvider<'a> {
    pub fn new(context: &'a RunContext, data: &'a SuiteData) -> Self {
        Self {
            context,
            data,
            weights_paths: MemoCache::default(),
            image_paths: MemoCache::default(),
            extracted_paths: MemoCache::default(),
            preprocessed_paths: MemoCache::default(),
            feature_domains: MemoCache::default(),
        }
    }

    /// Returns the path of the initial weights of `backbone`, and downloads them if necessary.
    pub fn fetch_weights(
        &self,
        method: &MethodConfig,
        backbone: Option<&BackboneConfig>,
    ) -> Result<Option<PathBuf>> {
        let Some(digest) = backbone.and_then(|backbone| backbone.weights) else { return Ok(None) };
        let fetch = || match &method.model.backbone {
            BackboneSource::File(path) => Ok(path.clone()),
            BackboneSource::Named(architecture) => {
                PretrainedWeights::for_architecture(*architecture)
                    .expect("the backbone has a weights hash")
                    .fetch_file(&self.context.storage, &PretrainedWeights::get_hub_url())
            }
        };
        self.weights_paths.get_or_try_insert(digest, fetch).map(Some)
    }

    pub(crate) fn read_backbone_weights(
        &self,
        method: &MethodConfig,
        backbone: &BackboneConfig,
    ) -> Result<StateDict> {
        let path = self.fetch_weights(method, Some(backbone))?;
        self.context
            .inference_host()
            .require_backend()?
            .read_backbone_weights(backbone, path.as_deref())
    }

    /// Prepares the file from which a network reads `subset`.
    pub fn prepare_file(
        &self,
        subset: &DomainSubset,
        method: &MethodConfig,
        model: &ResolvedModelConfig,
    ) -> Result<InputFile> {
        let is_preprocessed = !self.data.get_preprocessing_steps(subset, method).is_empty();
        let path = match model.backbone.as_ref() {
            Some(backbone) if !model.frozen_features => {
                self.decode_images(subset.domain_index, backbone)?
            }
            Some(backbone) if !is_preprocessed => {
                self.extract_features(subset.domain_index, method, backbone)?
            }
            backbone => {
                let path = self.write_preprocessed_features(subset, method, backbone)?;
                return Ok(InputFile { path, sample_indices: subset.compute_record_positions() });
            }
        };
        Ok(InputFile { path, sample_indices: subset.original_indices.clone() })
    }

    /// Returns the preprocessed features of `subset`, whose rows are in record order.
    pub(crate) fn load_features(
        &self,
        subset: &DomainSubset,
        method: &MethodConfig,
        backbone: Option<&BackboneConfig>,
    ) -> Result<Arc<FeatureDomain>> {
        self.feature_domains.get_or_try_insert(self.create_key(subset, method, backbone), || {
            let rows = subset
                .compute_record_order()
                .into_iter()
                .map(|index| subset.get_feature_index(index));
            let (values, feature_dim): (Cow<[f64]>, usize) = if let Some(backbone) = backbone {
                let file = FeatureCache::open(&self.extract_features(
                    subset.domain_index,
                    method,
                    backbone,
                )?)?;
                let values =
                    rows.flat_map(|row| file.get_sample(row)).map(|&value| f64::from(value));
                (values.collect(), file.feature_dim)
            } else {
                let table = &self.data.tables[subset.domain_index].table;
                if subset.sample_count() == table.sample_count() {
                    (Cow::from(&table.values), table.feature_dim)
                } else {
                    (rows.flat_map(|row| table.get_row(row)).copied().collect(), table.feature_dim)
                }
            };
            let steps = self.data.get_preprocessing_steps(subset, method);
            let domain = FeatureDomain::new(&values, feature_dim, steps);
            domain.map(Arc::new).with_context(|| self.data.describe_domain(subset.domain_index))
        })
    }

    /// Returns the cache path of a domain's frozen features, whether or not it exists.
    pub(crate) fn get_extracted_path(
        &self,
        domain_index: usize,
        backbone: &BackboneConfig,
    ) -> PathBuf {
        let resources = &self.context.resources;
        let images = self.data.dataset.domains[domain_index].hash_contents();
        let code = self
            .context
            .compute_fingerprint(&get_revisions(resources.list_extraction_components(backbone)));
        self.context.cache.get_features_path(Digest::hash_json(&(
            images,
            backbone,
            code,
            &resources.platform,
        )))
    }

    fn extract_features(
        &self,
        domain_index: usize,
        method: &MethodConfig,
        backbone: &BackboneConfig,
    ) -> Result<PathBuf> {
        self.extracted_paths.get_or_try_insert((domain_index, Digest::hash_json(backbone)), || {
            let path = self.get_extracted_path(domain_index, backbone);
            if is_valid_cache_file(&path) {
                return Ok(path);
            }
            let weights = self.read_backbone_weights(method, backbone)?;
            let images = DecodedImageCache::open(&self.decode_images(domain_index, backbone)?)?;
            let host = self.context.inference_host();
            let name = &self.data.dataset.domains[domain_index].name;
            host.progress.start_stage(
                &format!("computing the features of {name}"),
                Some(images.image_count() as u64),
            );
            let values =
                host.extract_features(backbone, &weights, images.image_count(), |range| {
                    let mut transformer = ImageTransformer::default();
                    let mut pixels = Vec::new();
                    for index in range {
                        transformer.append_evaluation_view(
                            images.get_image(index),
                            backbone,
                            &mut pixels,
                        );
                    }
                    Ok(pixels)
                })?;
            FeatureCache::write(&path, &values, backbone.architecture.feature_dim())?;
            Ok(path)
        })
    }

    fn decode_images(&self, domain_index: usize, backbone: &BackboneConfig) -> Result<PathBuf> {
        self.image_paths.get_or_try_insert((domain_index, backbone.image_size), || {
            let domain = &self.data.dataset.domains[domain_index];
            let code = self.context.compute_fingerprint(&get_revisions(["decoder"]));
            DecodedImageCache::prepare(&self.context.storage, domain, backbone.image_size, code)
        })
    }

    fn write_preprocessed_features(
        &self,
        subset: &DomainSubset,
        method: &MethodConfig,
        backbone: Option<&BackboneConfig>,
    ) -> Result<PathBuf> {
        self.preprocessed_paths.get_or_try_insert(self.create_key(subset, method, backbone), || {
            let features = self.load_features(subset, method, backbone)?;
            let values: Vec<f32> = features.values().map(|value| value as f32).collect();
            ensure!(
                values.iter().all(|value| value.is_finite()),
                "{}: the features are too large for float32; add a `preprocess` step",
                self.data.describe_domain(subset.domain_index)
            );
            let feature_dim = features.samples().nrows();
            let content = Digest::hash_bytes(bytemuck::cast_slice(&values));
            let path =
                self.context.cache.get_features_path(Digest::hash_json(&(content, feature_dim)));
            if !is_valid_cache_file(&path) {
                FeatureCache::write(&path, &values, feature_dim)?;
            }
            Ok(path)
        })
    }

    fn create_key(
        &self,
        subset: &DomainSubset,
        method: &MethodConfig,
        backbone: Option<&BackboneConfig>,
    ) -> FeatureKey {
        let steps = self.data.get_preprocessing_steps(subset, method);
        FeatureKey {
            domain_index: subset.domain_index,
            sample_count: subset.sample_count(),
            recipe: Digest::hash_json(&(subset.domain.digest, backbone, steps)),
        }
    }
}

fn is_valid_cache_file(path: &Path) -> bool {
    path.exists()
        && FeatureCache::open(path).inspect_err(|error| warn!("{error:#}; recomputing it")).is_ok()
}
