"""Direct links between groups of variables: features, objectives, solver and error control."""
