# @package _global_
# The keys and their defaults are those of polyjax.config.CrystalSettings.
defaults:
  - /schema@_global_: crystal_ae
  - /method: robust
