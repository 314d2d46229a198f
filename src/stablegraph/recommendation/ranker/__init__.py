"""The second stage: reranking a graph's candidates by what sold lately, to whom, and with what."""
