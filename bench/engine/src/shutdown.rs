//! Graceful shutdown. SIGINT or SIGTERM makes runs save their state and stop, and a second SIGINT
//! ends the process.

use std::sync::{
    Arc, LazyLock, Once,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

/// The exit status that shells report for a command that SIGINT ended.
pub const INTERRUPTED_STATUS: u8 = 130;

static IS_SHUTDOWN_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Before this is called there is no state to save, and either signal ends the process at once.
pub fn install_signal_handlers() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let was_interrupted = Arc::<AtomicBool>::default();
        let registrations = [
            flag::register_conditional_shutdown(
                SIGINT,
                INTERRUPTED_STATUS.into(),
                was_interrupted.clone(),
            ),
            flag::register(SIGINT, was_interrupted),
            flag::register(SIGINT, IS_SHUTDOWN_REQUESTED.clone()),
            flag::register(SIGTERM, IS_SHUTDOWN_REQUESTED.clone()),
        ];
        assert!(registrations.iter().all(Result::is_ok), "both signals can be handled");
    });
}

pub fn request_shutdown() {
    IS_SHUTDOWN_REQUESTED.store(true, Ordering::Relaxed);
}

pub fn is_shutdown_requested() -> bool {
    IS_SHUTDOWN_REQUESTED.load(Ordering::Relaxed)
}
