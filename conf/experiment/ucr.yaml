# @package _global_
data:
  name: GunPoint
