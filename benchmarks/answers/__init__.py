"""Whether the answers are right: tool use and extraction, on real weights."""
