"""From bytes and data frames to Arrow columns."""
