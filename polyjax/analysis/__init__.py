"""From a trajectory to a result, in one call for each method."""
