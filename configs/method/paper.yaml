# As Bhardwaj, Sommer and Werner publish it. robust.yaml explains the keys.
name: paper
sampling: slice
beads: 10000
slice_start: 0.14
conformation_weight: null # all columns alike
width: 14
depth: 14
hidden_bias: false
schedule:
  epochs: 600
  batch_size: 20
  learning_rate: 1.0e-4
  final_rate_share: 1.0
  patience: 25
  l2: 1.0e-6
members: 1
components: 2
lattice: false
