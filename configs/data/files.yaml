# Your own files.
path: null # a file, a glob or a list; without it, the experiment's sample
topology: null # a file with the bonds, if the trajectory has none
frames: all # or start:stop:step, or one index
types: all # or a list of the bead types to read
molecules: all # or a list of numbers, and of ranges such as 1-20
runs: auto # from the steps; or `joined`, or `separate`
periodic: auto # from the file; or three booleans
dt: auto # the time per step; from the file, if that states times
