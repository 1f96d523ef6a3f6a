//! The built-in shallow methods. Each has one file and one line below.

use crate::method::ShallowRegistry;

shiftbench_config::register_methods! {
    create_shallow_registry -> ShallowRegistry;
    nn::NearestNeighbor,
    pca::Pca,
    gfk::Gfk,
    tca::Tca,
    jda::Jda,
    tjm::Tjm,
    bda::Bda,
    bdaitl::Bdaitl,
    meda::Meda,
}
