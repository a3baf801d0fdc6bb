"""Running on devices, and keeping work safe: nothing here knows of polymers."""
