"""Our model file, and other libraries' checkpoints."""
