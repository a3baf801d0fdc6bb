"""Which crystalline beads hang together, and the stems and shapes of those domains."""
