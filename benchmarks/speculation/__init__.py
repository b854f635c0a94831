"""What guessing ahead gains over plain decoding. docs/performance.md has the method."""
