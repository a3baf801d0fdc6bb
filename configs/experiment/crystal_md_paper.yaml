# @package _global_
# Bhardwaj, Sommer and Werner: 7.5e13 bead-steps.
defaults:
  - crystal_md
  - _self_

n_chains: 1000
chain_length: 1000
T_start: 0.9
T_end: 0.75
steps: 75000000
equilibration_steps: 100000
frames: 75
