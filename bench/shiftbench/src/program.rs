//! The entry point of a program that links libtorch.

use std::{env, process::ExitCode, sync::Arc};

use shiftbench_cli::run_command_line;
use shiftbench_deep::{DeepRegistry, Method, create_deep_registry};
use shiftbench_engine::Engine;
use shiftbench_shallow::create_shallow_registry;

use crate::{
    deep_runner::DeepRunner, torch_backend::TorchBackend, worker::serve_jobs,
    worker_protocol::WORKER_ARGUMENT,
};

/// The deep methods that suites can name.
pub struct Methods {
    registry: DeepRegistry,
}

impl Methods {
    pub fn builtin() -> Self {
        Self { registry: create_deep_registry() }
    }

    /// Adds a deep method. It panics if a method with the same name exists.
    #[must_use]
    pub fn with<M: Method>(self) -> Self {
        let schemas =
            [self.registry.list_schemas(), create_shallow_registry().list_schemas()].concat();
        assert!(
            schemas.iter().all(|method| method.name != M::NAME),
            "there already is a method called {}",
            M::NAME
        );
        Self { registry: self.registry.with::<M>() }
    }
}

/// Runs the command in the process's arguments. The exit status is 0 on success, 1 after a failed
/// run or check, 2 on invalid usage or input, and 130 after an interrupt.
pub fn run(methods: Methods) -> ExitCode {
    if env::args_os().nth(1).is_some_and(|argument| argument == WORKER_ARGUMENT) {
        return serve_jobs(&methods.registry);
    }
    let registry = Arc::new(methods.registry);
    let engine = Engine::with_backend(
        env!("SHIFTBENCH_COMMIT"),
        registry.list_schemas(),
        Box::new(DeepRunner::new(Arc::clone(&registry))),
        Box::new(TorchBackend { registry }),
    );
    run_command_line(&engine).expect("the engine has a network backend")
}
