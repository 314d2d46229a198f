"""`stablegraph serve`: recommendations over HTTP. The only importer of FastAPI and Uvicorn."""
