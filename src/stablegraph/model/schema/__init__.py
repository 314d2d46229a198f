"""The members of a model file, by name. Their meanings are beside the fields that they fill."""
