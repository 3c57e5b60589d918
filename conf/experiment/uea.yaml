# @package _global_
data:
  name: BasicMotions
