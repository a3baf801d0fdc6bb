"""Results, and the folders that they are written to and resumed in."""
