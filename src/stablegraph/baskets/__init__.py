"""The closed-form basket learners."""
