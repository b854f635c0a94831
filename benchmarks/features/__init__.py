"""Every feature, on a small and a large input, beside the best peer that has it."""
