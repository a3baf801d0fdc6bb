# An ensemble of small autoencoders, many mixture components, and a test for a lattice.
name: robust
sampling: balanced # over order and frames; or from one frame, at `random` or as a `slice`
beads: 6000 # for training, a fifth of them held out for validation
slice_start: 0.14 # the bottom of a slice, as a share of the box's height
conformation_weight: 0.1 # beside shells that are weighted by their volume
width: 16 # of a hidden layer
depth: 2 # hidden layers on each side
hidden_bias: true
schedule:
  epochs: 40
  batch_size: 120
  learning_rate: 5.0e-3
  final_rate_share: 0.0 # where the cosine decay of the rate ends
  patience: 25 # epochs without gain, after which the rate halves
  l2: 0.0
members: 8 # autoencoders in the ensemble
components: 32 # Gaussians in each member's mixture
lattice: true # crystal needs positional order
