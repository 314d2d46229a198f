"""The test of a pair, and what each question holds fixed for it. docs/methods/bridge-test.md has the method."""
