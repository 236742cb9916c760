"""The Gymnasium adapters: thin layers over the engine's episodes."""
