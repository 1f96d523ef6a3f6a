//! Component revisions, and the code fingerprint that a run key derives from them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use serde::Deserialize;

use crate::digest::Digest;

/// The running executable. The path stays valid if a rebuild replaces the file.
pub const CURRENT_EXECUTABLE: &str = "/proc/self/exe";

/// One entry of `revisions.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComponentRevision {
    pub revision: u32,
    /// Why the revision was last raised. Required for every revision above 1.
    pub reason: Option<String>,
}

/// The revision of each component that a run uses. A user's own method has revision 0.
pub type Revisions = BTreeMap<String, u32>;

/// Returns the contents of `revisions.toml`, by component name.
pub fn list_component_revisions() -> &'static BTreeMap<String, ComponentRevision> {
    static COMPONENTS: LazyLock<BTreeMap<String, ComponentRevision>> = LazyLock::new(|| {
        toml::from_str(include_str!("../../../revisions.toml")).expect("revisions.toml is valid")
    });
    &COMPONENTS
}

/// Returns the current revision of each of `components`.
pub fn get_revisions(components: impl IntoIterator<Item = impl Into<String>>) -> Revisions {
    let mut revisions = Revisions::new();
    for component in components {
        let component = component.into();
        let entry = list_component_revisions().get(&component);
        revisions.insert(component, entry.map_or(0, |entry| entry.revision));
    }
    revisions
}

/// What is known about the code of the running executable.
#[derive(Clone, Default)]
pub struct CodeVersion {
    /// The components whose golden runs give other results than their revisions promise.
    pub modified_components: BTreeSet<String>,
}

impl CodeVersion {
    /// Returns the `code` part of a run key or cache key.
    ///
    /// It is the hash of `revisions`. If one of the components is modified or is a user's own
    /// method, its revision does not identify its behavior, and the executable is hashed too.
    pub fn compute_fingerprint(&self, revisions: &Revisions) -> Digest {
        let revisions_digest = Digest::hash_json(revisions);
        let has_unversioned_code = revisions.iter().any(|(component, &revision)| {
            revision == 0 || self.modified_components.contains(component)
        });
        if has_unversioned_code {
            [revisions_digest, hash_executable()].into_iter().collect()
        } else {
            revisions_digest
        }
    }
}

fn hash_executable() -> Digest {
    static DIGEST: LazyLock<Digest> = LazyLock::new(|| {
        Digest::hash_file(Path::new(CURRENT_EXECUTABLE)).expect("a process can read its executable")
    });
    *DIGEST
}
