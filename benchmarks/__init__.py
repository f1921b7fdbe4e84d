"""Speed, memory and accuracy beside the peer libraries. See docs/reference/benchmarks.md."""
