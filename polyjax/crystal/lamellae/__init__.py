"""A close look at one frame: stems, stacks, orientation and scattering."""
