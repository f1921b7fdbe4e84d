"""The peers' side of each benchmark. These modules run in .venv-peers."""
