"""The third step: the schema, which turns parsed columns into the inputs of a model."""
