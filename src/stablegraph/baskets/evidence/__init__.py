"""What the baskets say about each pair, whatever the learner."""
