"""The members of a model file, by name. docs/model-format.md describes them."""
