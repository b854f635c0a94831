"""Our kernels against the fastest others, and against the CPU. See docs/performance.md."""
