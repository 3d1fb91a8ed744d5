"""The JSON Schema of a suite's TOML files, made from the models that read them."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from statefence.suite.files import Model


def schema_of(model: type[Model]) -> dict[str, Any]:
    return {"$schema": _ForToml.schema_dialect, **model.model_json_schema(schema_generator=_ForToml)}


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and an editor would offer an empty default as if it were a value."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, ()):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
