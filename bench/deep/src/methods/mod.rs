//! The built-in deep methods. Each is a file named after the method, and one line below.

use crate::registry::DeepRegistry;

shiftbench_config::register_methods! {
    create_deep_registry -> DeepRegistry;
    erm::Erm,
    mmd::Mmd,
    dan::Dan,
    coral::Coral,
    dann::Dann,
    cdan::Cdan,
    cfl::Cfl,
    mixup::Mixup,
    groupdro::GroupDro,
    vrex::Vrex,
    hafn::Hafn,
    safn::Safn,
    entropy::Entropy,
    mcc::Mcc,
    aw_mspda::AwMspda,
}
