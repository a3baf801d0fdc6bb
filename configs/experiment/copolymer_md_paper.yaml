# @package _global_
# Statt, Kleeblatt and Reinhart: 2.5e10 bead-steps for each sequence.
defaults:
  - copolymer_md
  - _self_

n_chains: 500
steps: 2500000
