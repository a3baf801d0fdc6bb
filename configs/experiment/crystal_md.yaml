# @package _global_
# Cool or hold a melt of coarse-grained PVA, in reduced units.
defaults:
  - /integrator: nose_hoover
  - simulation
  - _self_

task: crystal_md
n_chains: 30
chain_length: 100
T_start: 0.9 # given alone, it is held
T_end: 0.75
steps: 200000
equilibration_steps: 5000 # before step 0; none for a start
angle_table: null # a LAMMPS table, in place of the fitted angle potential
angle_keyword: null # which table of that file, if it has several
