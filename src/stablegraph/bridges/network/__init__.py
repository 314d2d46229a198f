"""The partitioned Markov network: objectives, solver and path."""
