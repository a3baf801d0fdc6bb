# @package _global_
# The keys and their defaults are those of polyjax.config.CrystalMdSettings.
defaults:
  - /schema@_global_: crystal_md
