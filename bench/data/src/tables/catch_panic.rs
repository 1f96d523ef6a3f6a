//! Converts the panics that some format libraries raise on unexpected files.

use std::{cell::Cell, panic, panic::AssertUnwindSafe, sync::Once};

thread_local!(static IS_PANIC_EXPECTED: Cell<bool> = const { Cell::new(false) });

/// Returns `None` if `operation` panics. The panic message is suppressed, because it does not
/// describe the file.
pub fn catch_panic<T>(operation: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let default = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_PANIC_EXPECTED.get() {
                default(panic);
            }
        }));
    });
    let was_expected = IS_PANIC_EXPECTED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(operation));
    IS_PANIC_EXPECTED.set(was_expected);
    result.ok()
}
