//! Infers the layout of a user's data, and generates a suite that runs on it.

pub(crate) mod array_roles;
pub(crate) mod column_roles;
pub(crate) mod dataset_table;
pub(crate) mod image_directories;
pub(crate) mod image_lists;
pub(crate) mod names;
pub(crate) mod suite_generator;
