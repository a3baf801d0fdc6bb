# @package _global_
# Let sticky A/B copolymers aggregate, for one sequence or many, in reduced units.
defaults:
  - /integrator: langevin
  - simulation
  - _self_

task: copolymer_md
sequence: BBBBBBBBAAAAAAAAAAAA # or an archetype's name, such as vesicle; or a list of either
sequences: null # in its place, a file with a sequence in each row
n_chains: 100
chain_length: auto # the sequence's
density: 0.125
T_start: 0.5 # given alone, it is held
T_end: 0.5
steps: 100000
replicas: 1 # runs of each sequence
shared_start: false # all runs start from the same positions

parts: 1 # jobs that the runs are split over
part: null # which of them this is, from 0
