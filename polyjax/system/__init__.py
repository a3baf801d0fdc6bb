"""What a simulation holds: its box, its beads, and the chains that their bonds form."""
