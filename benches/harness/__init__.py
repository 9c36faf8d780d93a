"""Times Gabbro against its peers, and writes the tables of docs/performance.md."""
