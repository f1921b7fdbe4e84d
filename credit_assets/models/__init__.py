"""The model file, the registry of every model trained, and how a model is judged."""
