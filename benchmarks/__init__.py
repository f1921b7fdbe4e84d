"""Speed, memory and accuracy beside the peer libraries. See docs/benchmarks.md."""
