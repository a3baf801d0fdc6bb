"""Domains in the blurred density of the core beads: where they are, and what shape they have."""
