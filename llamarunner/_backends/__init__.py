"""What runs a model for `LlamaRunner`: this process's engine, or a worker's."""
