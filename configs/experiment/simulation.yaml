# @package _global_
# What crystal_md and copolymer_md share.
dt: 0.01
schedule: null # in place of one ramp, a list of [T_start, T_end, steps] and [T, steps]
frames: 20 # after the one at step 0
frame_spacing: linear # or log
thermo_every: auto # steps between the rows of thermo.csv: a few hundred rows
start: null # a file whose last frame is continued, with its own settings unless others are given
topology: null # its bonds, if it has none
new_momenta: false # draws them from the seed, though the start has some
