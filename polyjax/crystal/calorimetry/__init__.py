"""The heat capacity along a ramp of the temperature, and its peak."""
