"""One HTML page that works offline, for a graph or a scorecard."""
