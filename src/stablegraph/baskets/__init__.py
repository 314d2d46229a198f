"""Item graphs: counting, the learners, and the evidence for their links."""
