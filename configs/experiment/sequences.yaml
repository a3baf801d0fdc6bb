# @package _global_
# The keys and their defaults are those of polyjax.config.SequencesSettings.
defaults:
  - /schema@_global_: sequences
