//! The executables, run as users run them.

mod cluster;
mod documents;
mod editors;
mod external;
mod features;
mod gate;
mod import;
mod init;
mod invariants;
mod maintenance;
mod manual;
mod method_lists;
mod models;
mod project;
mod real_data;
mod resume;
mod revisions;
mod search;
mod startup;
mod table_project;
mod tables;
mod usage;
mod verify;
