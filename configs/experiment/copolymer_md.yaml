# @package _global_
# The keys and their defaults are those of polyjax.config.CopolymerMdSettings.
defaults:
  - /schema@_global_: copolymer_md
