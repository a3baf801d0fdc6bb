"""What a file leaves out, from a topology or from the beads themselves."""
