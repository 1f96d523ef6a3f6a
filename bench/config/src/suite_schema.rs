//! The JSON Schema of a suite file, generated from the types that parse it.

use serde_json::{Value, json};

use crate::{
    dataset_parser::RawDataset,
    external_program::ExternalProgramConfig,
    inline_schema::generate_inline_schema,
    keywords::PreprocessingStep,
    method_schema::{MethodFamily, MethodSchema},
    method_variant::SweepClaim,
    model_config::ModelConfig,
    search::SearchConfig,
    suite_header::SuiteHeader,
    train_config::TrainConfig,
};

pub fn generate_suite_schema(methods: &[MethodSchema]) -> Value {
    let create_reference = |name: &str| json!({ "$ref": format!("#/definitions/{name}") });
    let recipe_properties =
        json!({ "model": create_reference("model"), "train": create_reference("train") });
    let row_properties = json!({
        "label": { "type": "string", "description": "The row's name in tables; by default `name`." },
        "baseline": { "type": "string", "description": "The label of the row that it is compared with." },
        "enabled": { "type": "boolean" },
        "sweep": { "type": "object", "description": "A list of values for each key to sweep." },
        "search": create_reference("search"),
        "claim": generate_inline_schema::<SweepClaim>(),
        "per_task": { "type": "object", "description": "Overrides, by task." },
        "per_run": { "type": "object", "description": "Overrides, by task and then seed." },
        "preprocess": create_reference("preprocess"),
        "model": create_reference("model"),
    });
    let training_properties = json!({
        "train": create_reference("train"),
        "recipe": { "type": ["string", "array"], "items": { "type": "string" } },
        "upper_bound": { "type": "boolean" },
    });
    let create_term_schema = |method: &MethodSchema| {
        let name = json!({ "name": { "const": method.name, "description": method.summary } });
        let mut term = add_properties(method.generate_json_schema(), &[&name]);
        term["required"] = json!(["name"]);
        term
    };
    let with_property = json!({ "with": { "type": "array", "items": create_reference("term") } });
    let create_row_schema = |method: &MethodSchema| match method.family {
        MethodFamily::Shallow => add_properties(create_term_schema(method), &[&row_properties]),
        _ => add_properties(
            create_term_schema(method),
            &[&row_properties, &training_properties, &with_property],
        ),
    };
    let external = add_properties(
        generate_inline_schema::<ExternalProgramConfig>(),
        &[&row_properties, &training_properties, &json!({ "name": { "type": "string" } })],
    );
    let deep_methods = methods.iter().filter(|method| method.family == MethodFamily::Deep);

    let recipe = add_properties(
        json!({ "type": "object", "additionalProperties": false }),
        &[&recipe_properties],
    );
    let suite_properties = json!({
        "dataset": create_reference("dataset"),
        "recipe": { "type": "object", "additionalProperties": recipe },
        "method": { "type": ["array", "object"], "items": create_reference("method") },
    });
    let mut profile = add_properties(
        generate_inline_schema::<SuiteHeader>(),
        &[&recipe_properties, &suite_properties],
    );
    profile["required"] = json!([]);
    let profiles = json!({ "profile": { "type": "object", "additionalProperties": profile } });
    let mut suite = add_properties(
        generate_inline_schema::<SuiteHeader>(),
        &[&recipe_properties, &suite_properties, &profiles],
    );
    suite["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    suite["title"] = json!("shiftbench suite");
    suite["definitions"] = json!({
        "dataset": generate_inline_schema::<RawDataset>(),
        "model": generate_inline_schema::<ModelConfig>(),
        "train": generate_inline_schema::<TrainConfig>(),
        "search": generate_inline_schema::<SearchConfig>(),
        "preprocess": generate_inline_schema::<Vec<PreprocessingStep>>(),
        "term": { "anyOf": deep_methods.map(create_term_schema).collect::<Vec<_>>() },
        "method": { "anyOf": methods.iter().map(create_row_schema).chain([external]).collect::<Vec<_>>() },
    });
    suite
}

/// Adds the entries of each of `property_maps` to the properties of an object's schema.
fn add_properties(mut schema: Value, property_maps: &[&Value]) -> Value {
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    for map in property_maps {
        properties.extend(map.as_object().cloned().unwrap_or_default());
    }
    schema["properties"] = properties.into();
    schema
}
