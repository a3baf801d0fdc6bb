# Small runs of the sequences of the eight archetypes.
defaults:
  - files
  - _self_

path: ${sample:copolymer}
