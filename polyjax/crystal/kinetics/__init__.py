"""How the crystal comes and goes: its curves, and the rates that are fitted to them."""
