"""Sets of three to six items that their pairs do not explain. Their page is docs/methods/bundles.md."""
