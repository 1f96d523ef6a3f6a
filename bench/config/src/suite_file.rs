//! A suite file with its `--set` overrides, before a profile is selected.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use shiftbench_core::format_unknown_name_error;
use toml::Spanned;

use crate::{
    builtin_suites::{BUILTIN_SUITES, find_builtin_suite},
    dataset_parser::parse_dataset,
    document::{SuiteDocument, TomlNode, create_empty_table},
    method_config::MethodConfigParser,
    method_list_parser::MethodListParser,
    method_schema::MethodSchema,
    method_variant::MethodVariant,
    suite_config::SuiteConfig,
    suite_header::SuiteHeader,
    variant_expander::VariantExpander,
};

/// The profile that overrides nothing.
pub const DEFAULT_PROFILE: &str = "default";
const GPU_PROFILE: &str = "paper";
const CPU_PROFILE: &str = "cpu";

pub struct SuiteFile {
    pub(crate) document: SuiteDocument,
    /// The base of the suite's relative paths.
    base_directory: PathBuf,
}

impl SuiteFile {
    /// Opens the built-in suite of that name, or else the file at that path.
    pub fn open(name_or_path: &str, overrides: &[String]) -> Result<Self> {
        if let Some(text) = find_builtin_suite(name_or_path) {
            return Self::parse(Path::new(&format!("{name_or_path}.toml")), text, overrides);
        }
        let path = Path::new(name_or_path);
        if !path.exists() && path.extension().is_none() {
            let builtin_names = BUILTIN_SUITES.iter().map(|(name, _)| *name);
            bail!(format_unknown_name_error("suite", name_or_path, builtin_names));
        }
        let text = fs::read_to_string(path)
            .with_context(|| format!("cannot read the suite {}", path.display()))?;
        Self::parse(path, &text, overrides)
    }

    pub fn parse(path: &Path, text: &str, overrides: &[String]) -> Result<Self> {
        let document = SuiteDocument::new(&path.to_string_lossy(), text, overrides)?;
        Ok(Self { document, base_directory: path.parent().unwrap_or(Path::new("")).into() })
    }

    /// Returns the suite's `name` without validating the rest of the file.
    pub fn read_name(&self) -> Result<String> {
        let document = &self.document;
        let name: Option<Spanned<String>> =
            document.take_and_deserialize(&mut document.parse_root()?, "name")?;
        let name = name.ok_or_else(|| document.create_error(0..0, "missing key `name`"))?;
        document.validate_directory_name(&name)
    }

    /// Returns the profiles that the file declares, or `default` if it declares none.
    pub fn list_profiles(&self) -> Result<Vec<String>> {
        let document = &self.document;
        let Some(mut table) = document.take_key(&mut document.parse_root()?, "profile")? else {
            return Ok(vec![DEFAULT_PROFILE.into()]);
        };
        document
            .get_table_mut(&mut table)?
            .keys()
            .map(|name| document.validate_directory_name(name))
            .collect()
    }

    /// Returns the profile to use if none is requested. `has_gpu` is called only if it matters.
    pub fn select_default_profile(&self, has_gpu: impl FnOnce() -> Result<bool>) -> Result<String> {
        let profiles = self.list_profiles()?;
        let is_declared = |profile: &str| profiles.iter().any(|name| name == profile);
        if !is_declared(GPU_PROFILE) && !is_declared(CPU_PROFILE) {
            return Ok(DEFAULT_PROFILE.into());
        }
        let preferred = if has_gpu()? { GPU_PROFILE } else { CPU_PROFILE };
        Ok(if is_declared(preferred) { preferred } else { DEFAULT_PROFILE }.into())
    }

    /// Returns the suite under `profile`. The other profiles are validated too, so that an error
    /// in them is found before they are needed.
    pub fn resolve_profile(&self, profile: &str, methods: &[MethodSchema]) -> Result<SuiteConfig> {
        let profiles = self.list_profiles()?;
        if profile != DEFAULT_PROFILE && !profiles.iter().any(|name| name == profile) {
            bail!(format_unknown_name_error(
                "profile",
                profile,
                profiles.iter().map(String::as_str)
            ));
        }
        let suite = self.parse_profile(profile, self.document.parse_overrides()?, methods)?;
        for other_profile in profiles.iter().filter(|name| *name != profile) {
            self.parse_profile(other_profile, Vec::new(), methods)?;
        }
        Ok(suite)
    }

    /// Returns the file's root table with `profile` and then `overrides` merged into it.
    pub(crate) fn merge_profile<'a>(
        &'a self,
        profile: &str,
        overrides: Vec<TomlNode<'a>>,
    ) -> Result<TomlNode<'a>> {
        let document = &self.document;
        let mut root = document.parse_root()?;
        let mut profiles =
            document.take_key(&mut root, "profile")?.unwrap_or_else(create_empty_table);
        for mut layer in document.take_key(&mut profiles, profile)?.into_iter().chain(overrides) {
            if let Some(nested) = document.take_key(&mut layer, "profile")? {
                let message = "profiles are declared once, at the top of the file";
                return Err(document.create_error(nested.span(), message));
            }
            document.merge_into(&mut root, layer)?;
        }
        Ok(root)
    }

    fn parse_profile<'a>(
        &'a self,
        profile: &str,
        overrides: Vec<TomlNode<'a>>,
        methods: &'a [MethodSchema],
    ) -> Result<SuiteConfig> {
        let document = &self.document;
        let mut root = self.merge_profile(profile, overrides)?;
        let dataset = document.take_key(&mut root, "dataset")?;
        let method_list = document.take_key(&mut root, "method")?;
        let recipes = document.take_key(&mut root, "recipe")?.unwrap_or_else(create_empty_table);
        let suite_tables = document.take_keys(&mut root, &["model", "train"])?;
        let table_keys = ["dataset", "method", "recipe", "model", "train", "profile"];
        let header: SuiteHeader = document.deserialize_node(root, &table_keys)?;

        let dataset =
            dataset.ok_or_else(|| document.create_error(0..0, "the suite has no [dataset]"))?;
        let dataset = parse_dataset(document, &self.base_directory, dataset)?;
        let protocol = *header.protocol.get_ref();
        let config_parser = MethodConfigParser {
            document,
            base_directory: &self.base_directory,
            methods,
            on_images: dataset.is_images(),
            protocol,
            suite_tables: suite_tables.clone(),
            recipes,
        };
        config_parser.validate_suite_tables()?;
        let variant_expander = VariantExpander::new(config_parser, header.search.clone());
        let rows = match method_list {
            Some(list) => MethodListParser { document, variant_expander }.parse_rows(&list)?,
            None => Vec::new(),
        };
        if rows.is_empty() {
            return Err(document.create_error(0..0, "the suite has no [[method]]"));
        }

        let labels: Vec<&str> =
            rows.iter().filter(|row| row.is_default).map(|row| row.label.as_str()).collect();
        if let Some(featured) = &header.featured
            && !labels.contains(&featured.get_ref().as_str())
        {
            let message = format_unknown_name_error("method", featured.get_ref(), labels);
            return Err(document.create_error(featured.span(), message));
        }
        let mut seeds = header.resolve_seeds(document)?;
        if rows.iter().all(MethodVariant::is_deterministic) {
            seeds.truncate(1);
            let unused_keys: &[&str] =
                if dataset.is_images() { &["train"] } else { &["train", "model"] };
            if let Some(table) = unused_keys.iter().find_map(|key| suite_tables.get_ref().get(*key))
            {
                let message = "this table is for deep methods, and the suite has none";
                return Err(document.create_error(table.span(), message));
            }
        }
        Ok(SuiteConfig {
            name: document.validate_directory_name(&header.name)?,
            profile: profile.into(),
            protocol,
            seeds,
            selection: header.resolve_selection(document, &rows)?,
            pick: header.resolve_pick(document, &rows)?,
            dataset,
            featured: header.featured.map(Spanned::into_inner).unwrap_or_default(),
            published: header.published,
            description: header.description,
            tasks: header.tasks,
            target_classes: header.target_classes.into_iter().map(|class| class.0).collect(),
            rows,
        })
    }
}
