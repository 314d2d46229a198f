"""The types that every other package passes around, and the model file."""
