# @package _global_
# Statt, Kleeblatt and Reinhart: bursts of all sequences, 3.7e10 bead-steps.
defaults:
  - sequences
  - _self_

sampling: kmeans
count: 1022
candidates: 63090
