# @package _global_
# The keys and their defaults are those of polyjax.config.InspectSettings.
defaults:
  - /schema@_global_: inspect
