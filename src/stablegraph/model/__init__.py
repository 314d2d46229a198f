"""What a learner found, as plain records, and the file that holds them."""
