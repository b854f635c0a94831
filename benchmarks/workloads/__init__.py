"""Real workloads against llama-server and llama-cpp-python. See docs/performance.md."""
