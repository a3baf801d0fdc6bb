# @package _global_
# The keys and their defaults are those of polyjax.config.MorphologySettings.
defaults:
  - /schema@_global_: morphology
