"""The stated limits. docs/input.md lists them for users."""

ITEMS_PER_BASKET = 5_000
ENVIRONMENTS = 20_000
LINE_BYTES = 32 * 2**20
VARIABLES = 100_000
MODEL_BYTES = 16 * 2**30
MODEL_GROWTH, MANIFEST_GROWTH = 100, 20  # unpacked, over the file's size
CATEGORIES = 20_000  # that sold, at one level
