# @package _global_
# Cool or hold a melt of coarse-grained PVA or of bead-spring chains, in reduced units.
defaults:
  - /integrator: nose_hoover
  - /field: pva
  - simulation
  - _self_

task: crystal_md
n_chains: 30
chain_length: 100
T_start: 0.9 # given alone, it is held
T_end: 0.75
steps: 200000
equilibration_steps: 5000 # before step 0; none for a start
replicas: 1 # independent runs
umbrella_centres: auto # counts of crystalline beads, with a run near each; null frees a start
umbrella_stiffness: 0.02 # k in the energy k/2 (count - centre)^2
