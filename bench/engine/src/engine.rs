//! The methods, runners and network backend of one executable.

use anyhow::Result;
use shiftbench_config::{MethodFamily, MethodSchema, list_cataloged_methods};
use shiftbench_shallow::create_shallow_registry;

use crate::{
    external::external_runner::ExternalRunner,
    network_backend::{BackendRequiredError, NetworkBackend},
    runner::Runner,
    shallow_runner::ShallowRunner,
};

pub struct Engine {
    /// The commit that the executable was built from. Records store it as provenance.
    pub(crate) commit: &'static str,
    pub method_schemas: Vec<MethodSchema>,
    runners: Vec<Box<dyn Runner>>,
    backend: Option<Box<dyn NetworkBackend>>,
}

impl Engine {
    /// Creates an engine that knows the deep methods from their catalog, and cannot run them.
    pub fn without_backend(commit: &'static str) -> Self {
        Self::new(commit, list_cataloged_methods())
    }

    pub fn with_backend(
        commit: &'static str,
        deep_schemas: Vec<MethodSchema>,
        deep_runner: Box<dyn Runner>,
        backend: Box<dyn NetworkBackend>,
    ) -> Self {
        let mut engine = Self::new(commit, deep_schemas);
        engine.runners.insert(1, deep_runner);
        engine.backend = Some(backend);
        engine
    }

    fn new(commit: &'static str, deep_schemas: Vec<MethodSchema>) -> Self {
        Self {
            commit,
            method_schemas: [deep_schemas, create_shallow_registry().list_schemas()].concat(),
            runners: vec![Box::new(ShallowRunner::new()), Box::new(ExternalRunner::default())],
            backend: None,
        }
    }

    pub fn backend(&self) -> Option<&dyn NetworkBackend> {
        self.backend.as_deref()
    }

    /// Returns the runners in the order in which their runs are executed.
    pub(crate) fn runners(&self) -> impl Iterator<Item = &dyn Runner> {
        self.runners.iter().map(Box::as_ref)
    }

    pub(crate) fn find_runner(&self, family: MethodFamily) -> Result<&dyn Runner> {
        Ok(self.runners().find(|runner| runner.family() == family).ok_or(BackendRequiredError)?)
    }
}
