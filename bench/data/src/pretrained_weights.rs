//! Pretrained weights, pinned by revision and hash.

use std::{io::Read, path::PathBuf};

use anyhow::{Context, Result, ensure};
use shiftbench_config::Architecture;
use shiftbench_core::{Digest, write_atomically};

use crate::{download::open_url, storage::DataStorage};

/// A `model.safetensors` on Hugging Face.
pub struct PretrainedWeights {
    pub repository: &'static str,
    pub revision: &'static str,
    pub sha256: Digest,
}

impl PretrainedWeights {
    /// Returns torchvision's first ImageNet weights, which the published tables used.
    pub fn for_architecture(architecture: Architecture) -> Option<Self> {
        let (repository, revision, sha256) = match architecture {
            Architecture::Resnet18 => (
                "timm/resnet18.tv_in1k",
                "bbd144b3e5565108aad885f145491d11bc6ce807",
                "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
            ),
            Architecture::Resnet50 => (
                "timm/resnet50.tv_in1k",
                "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
                "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
            ),
            Architecture::Tiny => return None,
        };
        Some(Self {
            repository,
            revision,
            sha256: sha256.parse().expect("the digest is hexadecimal"),
        })
    }

    /// Returns the URL of Hugging Face, or of the mirror that `HF_ENDPOINT` names.
    pub fn get_hub_url() -> String {
        std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into())
    }

    /// Returns the path of the file in the cache, and downloads it unless a valid copy is there.
    pub fn fetch_file(&self, storage: &DataStorage, hub_url: &str) -> Result<PathBuf> {
        let directory = storage.cache_directory.join("weights");
        let path = directory.join(format!("{}.safetensors", self.repository.replace('/', "--")));
        if Digest::hash_file(&path).is_ok_and(|digest| digest == self.sha256) {
            return Ok(path);
        }
        let url = format!(
            "{}/{}/resolve/{}/model.safetensors",
            hub_url.trim_end_matches('/'),
            self.repository,
            self.revision
        );
        let download = || {
            let mut bytes = Vec::new();
            open_url(&url, storage.progress)?.read_to_end(&mut bytes)?;
            ensure!(
                Digest::hash_bytes(&bytes) == self.sha256,
                "the downloaded file has a different SHA-256"
            );
            write_atomically(&path, bytes)
        };
        download().with_context(|| {
            format!(
                "cannot download {url}; put a copy with the SHA-256 {} at {}",
                self.sha256,
                path.display()
            )
        })?;
        Ok(path)
    }
}
